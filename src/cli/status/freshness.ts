// Whether a status still describes the cluster. A syncer that hangs leaves its last status standing, Ready and all.
import type { V1Lease } from '@kubernetes/client-node';
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { INSTALLATION } from '../../shared/installation.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { sleep } from '../../shared/time.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { observeSources } from '../rollout/source.ts';
import { type Summary, summaryOf } from './summary.ts';

const PATIENCE_MS = 30_000;
/** A working syncer stores a status, and renews its Lease, within this time. A change is often dated too early, or not at all. */
const SECOND_LOOK_MS = 3000;

export interface Checked {
  summaries: Summary[];
  /** What the user's rights, or a change that is too recent, left open. */
  unchecked: string[];
  isSyncerUnseen: boolean;
}

/** When a syncer last renewed its Lease, if that is too long ago. */
async function lookAtLease(cluster: Cluster): Promise<'renewed' | 'unseen' | { staleSince: string }> {
  const place = { namespace: (await cluster.installation()).policy.productNamespace, name: INSTALLATION.syncer };
  const renewal = async (): Promise<string | undefined> =>
    (await cluster.client.get<V1Lease>(RESOURCES.Lease, place).catch(tolerate(403)))?.spec?.renewTime?.toString();
  const renewed = await renewal();
  if (renewed === undefined) return 'unseen';
  if (Date.now() - Date.parse(renewed) < PATIENCE_MS) return 'renewed';
  // The user's clock may be fast.
  await sleep(SECOND_LOOK_MS);
  return renewed === (await renewal()) ? { staleSince: renewed } : 'renewed';
}

export async function checkedSummaries(
  cluster: Cluster,
  resources: readonly (readonly [Kind, CustomResource])[],
): Promise<Checked> {
  const unchecked = new Set<string>();
  const terminal = { warn: (gap: string): void => void unchecked.add(gap) };
  const lease = await lookAtLease(cluster);
  const ofLease =
    typeof lease === 'object'
      ? `no syncer has renewed its Lease since ${lease.staleSince}, so this status may be out of date`
      : undefined;
  const check = async ([kind, listed]: readonly [Kind, CustomResource]): Promise<Summary> => {
    let [object, sources] = [listed, await observeSources(cluster, kind, listed, terminal)];
    if (sources.state === 'unseen') {
      await sleep(SECOND_LOOK_MS);
      object = (await cluster.client.get<CustomResource>(kind, listed.metadata)) ?? listed;
      // A syncer that has moved on is at work, though a source that changes all the time is always ahead of it.
      sources =
        object.status?.observedSourceVersion === listed.status?.observedSourceVersion ? sources : { state: 'seen' };
    }
    const summary = summaryOf(kind, object);
    const isBehind = sources.state === 'unseen' && !object.status?.rollout?.newerContentWaits;
    const isLate = isBehind && Date.now() - (sources.changedAt ?? 0) >= PATIENCE_MS;
    const message = isLate
      ? `the syncer has not seen the current version of ${sources.source}; check that one is running, and its log`
      : ofLease;
    if (isBehind && !message) unchecked.add(`${sources.source} has just changed, and the syncer has yet to see that`);
    return message ? { ...summary, ready: false, reason: 'NotObserved', message } : summary;
  };
  return {
    summaries: await Promise.all(resources.map(check)),
    unchecked: [...unchecked],
    isSyncerUnseen: lease === 'unseen',
  };
}
