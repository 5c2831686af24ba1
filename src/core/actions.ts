// What a decision asks for. Nothing here is left to judge: the syncer carries it out as it stands.

import type { Known } from './compose/retention.ts';
import type { Revision } from './content/revision.ts';
import { FAILURE_KEY, isDue, requestFailureAt } from './failures.ts';
import type { MetadataUpdate } from './metadata-updates.ts';
import { type Change, isRemoval, isWrite } from './plan/verdict.ts';
import { waveName } from './rollout/batches.ts';
import type { RevisionDeletion } from './rollout/history.ts';
import type { Inputs } from './rollout/inputs.ts';
import type { Step } from './rollout/next-batch.ts';
import { affectedBy, type Restart, withPendingRestarts } from './rollout/restarts.ts';
import type { Changes } from './rollout/revision-for.ts';
import { isOnTrial, workloadsAwaitingCopy } from './rollout/state.ts';

/** Changes that are made side by side, and reported by one event. */
export interface Delivery {
  /** `current` and `stable` wait for no batch. */
  kind: 'current' | 'stable' | 'batch';
  /** What its writes are stamped with. 0 before there has been any content. */
  revision: number;
  changes: Change[];
  wave?: string | undefined;
  /** Set for a batch under a gate that has no workload to judge. */
  isUnjudged?: boolean;
}

/** In the order in which they are carried out. */
export interface Actions {
  storeRevisions: (Revision & { revision: number })[];
  /** What the Secret of retained certificates is to hold. An empty list deletes it. */
  retain?: readonly Known[] | undefined;
  deliveries: Delivery[];
  restarts: Restart[];
  metadataUpdates: MetadataUpdate[];
  deleteRevisions: RevisionDeletion[];
}

export const NO_ACTIONS: Actions = {
  storeRevisions: [],
  deliveries: [],
  restarts: [],
  metadataUpdates: [],
  deleteRevisions: [],
};

export function touchesTargets({ deliveries, restarts, metadataUpdates }: Actions): boolean {
  return deliveries.length + restarts.length + metadataUpdates.length > 0;
}

export function hasActions(actions: Actions): boolean {
  const { storeRevisions, retain, deleteRevisions } = actions;
  return touchesTargets(actions) || retain !== undefined || storeRevisions.length + deleteRevisions.length > 0;
}

type Permits = Pick<Inputs, 'intent' | 'failures' | 'now'>;

/** Only a withdrawn consent and a revocation override `suspend`. */
export function isAllowed(change: Change, { intent }: Pick<Inputs, 'intent'>): boolean {
  return !intent.suspended || (isRemoval(change) ? change.cause === 'ConsentWithdrawn' : change.revokes === true);
}

export function dueNow(changes: readonly Change[], permits: Permits): Change[] {
  const { failures, now } = permits;
  return changes.filter((change) => isAllowed(change, permits) && isDue(requestFailureAt(failures, change.place), now));
}

export function deliveriesOf({ rollout, batches = [] }: Step, changes: Changes, inputs: Inputs): Delivery[] {
  const { revision, stableRevision = revision } = rollout;
  const inBatch = new Set(batches.flatMap((batch) => batch.changes.map(({ place }) => place.key)));
  const atOnce = (kind: 'current' | 'stable', stamp: number): Delivery => ({
    kind,
    revision: stamp,
    changes: dueNow(changes[kind], inputs).flatMap((change) => {
      if (inBatch.has(change.place.key)) return [];
      if (!isWrite(change)) return change;
      const workloads = affectedBy(change, stamp, rollout, inputs);
      return workloads ? withPendingRestarts(change, workloads) : [];
    }),
  });
  const isUnjudged = isOnTrial(rollout, inputs.intent) && workloadsAwaitingCopy(rollout).length === 0;
  const ofBatches = batches.map(
    ({ wave, changes: inOrder }): Delivery => ({
      kind: 'batch',
      revision,
      changes: inOrder,
      wave: waveName(inputs.intent.strategy, wave),
      isUnjudged,
    }),
  );
  const finished = (change: Change): Change => (isWrite(change) ? inputs.keepingRollback(change) : change);
  return [atOnce('current', revision), atOnce('stable', stableRevision), ...ofBatches]
    .filter((each) => each.changes.length > 0)
    .map((each) => ({ ...each, changes: each.changes.map(finished) }));
}

/** A copy that is being written gets its metadata with that write. */
export function dueUpdates(
  updates: readonly MetadataUpdate[],
  deliveries: readonly Delivery[],
  { failures, now }: Permits,
): MetadataUpdate[] {
  if (updates.length === 0) return [];
  const written = new Set(deliveries.flatMap(({ changes }) => changes.map(({ place }) => place.key)));
  return updates.filter(
    ({ place }) => !written.has(place.key) && isDue(failures.get(FAILURE_KEY.updateMetadata(place.key)), now),
  );
}
