export const SERVICE_ACCOUNT_TOKEN = 'kubernetes.io/service-account-token';

const KEYS_BY_TYPE = new Map<string | undefined, { keys: readonly string[]; needs: 'every' | 'some' }>([
  ['kubernetes.io/tls', { keys: ['tls.crt', 'tls.key'], needs: 'every' }],
  ['kubernetes.io/dockercfg', { keys: ['.dockercfg'], needs: 'every' }],
  ['kubernetes.io/dockerconfigjson', { keys: ['.dockerconfigjson'], needs: 'every' }],
  ['kubernetes.io/ssh-auth', { keys: ['ssh-privatekey'], needs: 'every' }],
  ['kubernetes.io/basic-auth', { keys: ['username', 'password'], needs: 'some' }],
]);

/** Whether the API server would accept a Secret of this type with those keys. */
export function satisfiesType(type: string | undefined, has: (key: string) => boolean): boolean {
  const rule = KEYS_BY_TYPE.get(type);
  return !rule || rule.keys[rule.needs](has);
}
