export const SERVICE_ACCOUNT_TOKEN = 'kubernetes.io/service-account-token';
/** Kubernetes itself gives a meaning to Secrets of these types. */
export const TOKEN_TYPES = [SERVICE_ACCOUNT_TOKEN, 'bootstrap.kubernetes.io/token'];
export const TLS = 'kubernetes.io/tls';
export const SSH_AUTH = 'kubernetes.io/ssh-auth';

const KEYS_BY_TYPE = new Map<string | undefined, { keys: readonly string[]; needs: 'every' | 'some' }>([
  [TLS, { keys: ['tls.crt', 'tls.key'], needs: 'every' }],
  ['kubernetes.io/dockercfg', { keys: ['.dockercfg'], needs: 'every' }],
  ['kubernetes.io/dockerconfigjson', { keys: ['.dockerconfigjson'], needs: 'every' }],
  [SSH_AUTH, { keys: ['ssh-privatekey'], needs: 'every' }],
  ['kubernetes.io/basic-auth', { keys: ['username', 'password'], needs: 'some' }],
]);

export function keysForType(type: string | undefined): readonly string[] {
  return KEYS_BY_TYPE.get(type)?.keys ?? [];
}

/** What the API server would miss in a Secret of this type with those keys, if anything. */
export function missingForType(type: string | undefined, has: (key: string) => boolean): string | undefined {
  const rule = KEYS_BY_TYPE.get(type);
  if (!rule || rule.keys[rule.needs](has)) return undefined;
  return rule.keys.filter((key) => !has(key)).join(rule.needs === 'some' ? ' or ' : ' and ');
}

export function satisfiesType(type: string | undefined, has: (key: string) => boolean): boolean {
  return missingForType(type, has) === undefined;
}
