// What uses a changed key, and is beyond the reach of restarts and the health gate.
import type { V1CronJob, V1ObjectMeta, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { isWrite, usesChange, usesOf, type Workload, type Write } from '../../core/index.ts';
import { keyOf } from '../../shared/api/address.ts';
import { compareText } from '../../shared/api/names.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import { apiVersionOf, RESOURCES, type Resource } from '../../shared/kube/resources.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { PlannedChange } from './rehearsal.ts';

type Owned = Pick<V1ObjectMeta, 'name' | 'uid' | 'ownerReferences'>;

/** What stands between a pod and the object that answers for it. */
const GO_BETWEENS = [
  { resource: RESOURCES.ReplicaSet, owner: RESOURCES.Deployment },
  { resource: RESOURCES.Job, owner: RESOURCES.CronJob },
];

/** Other projects have kinds of the same names, which the syncer does not restart. */
function controllerUid(metadata: Owned | undefined, resource: Resource): string | undefined {
  return metadata?.ownerReferences?.find(
    ({ controller, kind, apiVersion }) => controller && kind === resource.kind && apiVersion === apiVersionOf(resource),
  )?.uid;
}

function isOnItsOwn({ metadata, status }: V1Pod): boolean {
  const hasEnded = status?.phase === 'Succeeded' || status?.phase === 'Failed';
  return !hasEnded && !controllerUid(metadata, RESOURCES.StatefulSet) && !controllerUid(metadata, RESOURCES.DaemonSet);
}

async function unjudgedIn(
  { client }: Cluster,
  namespace: string,
  writes: readonly Write[],
  unlisted: Set<string>,
): Promise<string[]> {
  const list = async <Item extends { metadata?: Owned }>(
    resource: Resource,
    keep: (item: Item) => boolean,
  ): Promise<Owned[]> => {
    const kept: Owned[] = [];
    for await (const item of client.list<Item>(resource, { namespace })) {
      const { name, uid, ownerReferences } = item.metadata ?? {};
      if (keep(item)) kept.push({ name, uid, ownerReferences });
    }
    return kept;
  };
  const orNone = async (resource: Resource, listing: Promise<Owned[]>): Promise<Owned[]> => {
    const kept = await listing.catch(tolerate(403));
    if (!kept) unlisted.add(resource.plural);
    return kept ?? [];
  };
  const isAffected = (pod: V1PodSpec | undefined): boolean =>
    writes.some((write) => usesChange(usesOf(pod, write.place.kind), write));

  const { CronJob, Pod } = RESOURCES;
  const cronJobs = await orNone(
    CronJob,
    list<V1CronJob>(CronJob, ({ spec }) => isAffected(spec?.jobTemplate.spec?.template.spec)),
  );
  let pods = await orNone(
    Pod,
    list<V1Pod>(Pod, (pod) => isOnItsOwn(pod) && isAffected(pod.spec)),
  );
  for (const { resource, owner } of GO_BETWEENS) {
    if (!pods.some((pod) => controllerUid(pod, resource))) continue;
    const ownerless = await orNone(
      resource,
      list(resource, ({ metadata }) => !controllerUid(metadata, owner)),
    );
    const uids = new Set(ownerless.map(({ uid }) => uid));
    pods = pods.filter((pod) => !controllerUid(pod, resource) || uids.has(controllerUid(pod, resource)));
  }
  return [
    ...cronJobs.map(({ name = '' }) => keyOf({ kind: CronJob.kind, namespace, name })),
    ...pods.map(({ name = '' }) => keyOf({ kind: Pod.kind, namespace, name })),
  ];
}

/** The keys of the CronJobs and of the pods that no workload owns, and the resources that the user may not list. */
export async function findUnjudged(
  cluster: Cluster,
  planned: readonly PlannedChange[],
): Promise<{ keys: string[]; unlisted: string[] }> {
  const byNamespace = new Map<string, Write[]>();
  for (const write of planned.map(({ change }) => change).filter(isWrite))
    byNamespace.set(write.place.namespace, [...(byNamespace.get(write.place.namespace) ?? []), write]);
  const unlisted = new Set<string>();
  const found = await Promise.all(
    [...byNamespace].map(([namespace, writes]) => unjudgedIn(cluster, namespace, writes, unlisted)),
  );
  return { keys: found.flat().sort(compareText), unlisted: [...unlisted].sort(compareText) };
}

/** The rollout's own list stops at 20, and leaves out the namespaces that allow no restarts. */
export function needingRestart(
  planned: readonly PlannedChange[],
  workloads: ReadonlyMap<string, readonly Workload[]>,
): string[] {
  const restarted = new Set(planned.flatMap(({ restarts = [] }) => restarts));
  const keys = planned.flatMap(({ change, batch }) => {
    // A first copy or a repair leaves no pod with an older value.
    if (!isWrite(change) || !change.observed || batch === undefined) return [];
    const isStale = ({ key, health, uses }: Workload): boolean =>
      !restarted.has(key) &&
      health.state !== 'exempt' &&
      usesChange(uses, change) &&
      !usesChange(
        uses.filter(({ isLive }) => isLive),
        change,
      );
    return (workloads.get(change.place.namespace) ?? []).filter(isStale).map(({ key }) => key);
  });
  return [...new Set(keys)].sort(compareText);
}
