import { changedKeys, type Write } from '../../core/plan/verdict.ts';
import { EXEMPT, type Health, healthOf, UNDONE, type Workload } from '../../core/workloads/health.ts';
import { type Occasion, predates, restartMark } from '../../core/workloads/mark.ts';
import { usesAny } from '../../core/workloads/usage.ts';
import { keyOf, parseKey, type Reference } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { RESTARTED_FOR } from '../../shared/api/markers.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { RESOURCES, WORKLOAD_KINDS, type WorkloadKind } from '../../shared/kube/resources.ts';

export type WorkloadReference = Reference<WorkloadKind>;

export function parseWorkload(key: string): WorkloadReference | undefined {
  const reference = parseKey(key);
  const kind = WORKLOAD_KINDS.find((each) => each === reference?.kind);
  return reference && kind && { ...reference, kind };
}

/** Deployments, StatefulSets and DaemonSets, read when they are needed and never cached. */
export class Workloads {
  constructor(private readonly client: KubeClient) {}

  /** Those that use a key which the write changes and have not been restarted for it, with their health now. */
  async affectedBy(write: Write, intent: Intent, revision: number): Promise<{ workload: string; health: Health }[]> {
    const { namespace } = write.place;
    const keys = changedKeys(write);
    const mark = restartMark(intent, revision);
    const affected: { workload: string; health: Health }[] = [];
    for (const kind of keys.length > 0 ? WORKLOAD_KINDS : []) {
      for await (const each of this.client.list<Workload>(RESOURCES[kind], { namespace })) {
        const { spec, metadata } = each.spec?.template ?? {};
        if (!usesAny(spec, write.place, keys) || metadata?.annotations?.[RESTARTED_FOR] === mark) continue;
        affected.push({
          workload: keyOf({ kind, namespace, name: each.metadata?.name ?? '' }),
          health: healthOf(kind, each),
        });
      }
    }
    return affected;
  }

  /** Pods from before the `expected` restart prove nothing, however healthy they are. */
  async health(reference: WorkloadReference, expected: Occasion | undefined): Promise<Health> {
    const workload = await this.client.get<Workload>(RESOURCES[reference.kind], reference);
    const health = workload ? healthOf(reference.kind, workload) : EXEMPT;
    const mark = workload?.spec?.template.metadata?.annotations?.[RESTARTED_FOR];
    if (health.state === 'exempt' || !expected || !predates(mark, expected)) return health;
    // An operator that owns the template would take back every restart, and so fail every revision.
    return workload?.metadata?.ownerReferences?.some(({ controller }) => controller) ? EXEMPT : UNDONE;
  }

  async restart(reference: WorkloadReference, intent: Intent, revision: number): Promise<void> {
    const annotations = { [RESTARTED_FOR]: restartMark(intent, revision) };
    const patch = { spec: { template: { metadata: { annotations } } } };
    await this.client
      .patch(RESOURCES[reference.kind], reference, 'merge', patch, { metadataOnly: true })
      .catch(tolerate(404));
  }
}
