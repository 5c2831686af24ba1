import type { KubeClient } from './client.ts';
import { RESOURCES, WORKLOAD_KINDS, type WorkloadKind, type WorkloadObject } from './resources.ts';

/** The Deployments, StatefulSets and DaemonSets of a namespace. Only what `keep` makes of each stays in memory. */
export async function listWorkloads<Kept>(
  client: KubeClient,
  namespace: string,
  keep: (kind: WorkloadKind, object: WorkloadObject) => Kept,
): Promise<Kept[]> {
  const kept: Kept[] = [];
  for (const kind of WORKLOAD_KINDS) {
    for await (const object of client.list<WorkloadObject>(RESOURCES[kind], { namespace }))
      kept.push(keep(kind, object));
  }
  return kept;
}
