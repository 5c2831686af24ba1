import { matchesAnyGlob } from '../../shared/api/glob.ts';
import { isRecord } from '../../shared/api/schema.ts';
import type { Namespace } from '../../shared/api/targets.ts';
import type { PullSecrets } from '../pull-secrets.ts';
import { ALLOW, type Rule } from '../review.ts';

/** The API server refuses a static pod's mirror if it names a Secret. */
const MIRROR = 'kubernetes.io/config.mirror';

export interface PodRuleContext {
  pullSecrets: Pick<PullSecrets, 'in'>;
  findNamespace: (name: string) => Promise<Namespace | undefined>;
}

/** The mutator for new pods. It adds to their `imagePullSecrets`, and never denies one. */
export function podRule({ pullSecrets, findNamespace }: PodRuleContext): Rule {
  return async ({ kind, operation, namespace: name, object }) => {
    const spec = object?.spec;
    if (kind.kind !== 'Pod' || operation !== 'CREATE' || !name || !isRecord(spec)) return ALLOW;
    if (object?.metadata.annotations?.[MIRROR] !== undefined) return ALLOW;
    const namespace = await findNamespace(name);
    const account = (typeof spec.serviceAccountName === 'string' && spec.serviceAccountName) || 'default';
    const own: unknown[] = Array.isArray(spec.imagePullSecrets) ? spec.imagePullSecrets : [];
    const offered = namespace ? pullSecrets.in(namespace) : [];
    const names = new Set(
      offered.filter((each) => matchesAnyGlob(each.serviceAccounts, account)).map((each) => each.name),
    );
    for (const entry of own) if (isRecord(entry)) names.delete(String(entry.name));
    if (names.size === 0) return ALLOW;
    const value = [...own, ...[...names].map((each) => ({ name: each }))];
    return { allowed: true, patch: [{ op: 'add', path: '/spec/imagePullSecrets', value }] };
  };
}
