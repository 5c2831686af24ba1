// What may be left undone when a rollout completes, and its revision becomes the stable one.

import { requestFailureAt } from '../failures.ts';
import { isUnread, type Place } from '../plan/verdict.ts';
import { type Inputs, verdictOnCopyOf } from './inputs.ts';
import type { Changes } from './revision-for.ts';
import { isOnTrial, type Rollout, workloadsOnTrial } from './state.ts';
import { stopWatching } from './watched.ts';

/** After this many attempts, a target no longer keeps its rollout open. */
const ENOUGH_ATTEMPTS = 2;

/**
 * The places that are still to do, if the rollout may complete without them. They must have failed under this revision,
 * and fit one batch: once it is complete nothing waits, and more would all be written at once when they recover.
 */
export function leftBehind({ batched, stable }: Changes, { revision }: Rollout, inputs: Inputs): Place[] | undefined {
  const { plan, failures, intent } = inputs;
  const changes = [...batched, ...stable].map(({ place }) => place);
  const left = [...changes, ...[...plan.targets, ...plan.leftovers].filter(isUnread).map(({ place }) => place)];
  const mayBeLeft =
    changes.every((place) => requestFailureAt(failures, place)?.revision === revision) &&
    left.every((place) => (requestFailureAt(failures, place)?.attempts ?? 0) >= ENOUGH_ATTEMPTS) &&
    new Set(left.map(({ namespace }) => namespace)).size <= intent.strategy.batchSize;
  return mayBeLeft ? left : undefined;
}

/** Workloads that a failure left unhealthy stay listed: a return to the stable content completes without judging them. */
export function asStable(rollout: Rollout, inputs: Inputs): Rollout {
  const { revision, fingerprint, history, watched } = rollout;
  const passed = isOnTrial(rollout, inputs.intent) ? workloadsOnTrial(rollout) : [];
  const strays = watched.filter((each) => !verdictOnCopyOf(each, inputs));
  return {
    ...stopWatching(rollout, [...passed, ...strays]),
    stableRevision: revision,
    stableFingerprint: fingerprint,
    history: history.map((stored) => (stored.revision === revision ? { ...stored, completed: true } : stored)),
    lastDelivered: undefined,
    intervalFrom: undefined,
    pauseFrom: undefined,
    hasPassed: false,
    ranUngated: false,
  };
}
