// Picks the batch that is due, and returns the state in which it is being applied.

import { NEVER } from '../../shared/time.ts';
import type { CheckResult, GateFailure, Wait } from '../checks/check.ts';
import { checkBatch } from '../checks/index.ts';
import { isDue, requestFailureAt } from '../failures.ts';
import { type Change, isFirstDelivery, isWrite } from '../plan/verdict.ts';
import type { Workload } from '../workloads/workload.ts';
import { type Batch, intoBatches, isPaced, MOST_JUDGED, positionOf, waveName, waveNamed, waveOf } from './batches.ts';
import { isHeldBack, untriedUpdates, whyAllHeldBack } from './held-back.ts';
import { hasContent, type Inputs, mayRestartIn, namespaceOfWatched } from './inputs.ts';
import { needingRestart, withRestartsNeeded } from './restart-needed.ts';
import { affectedBy, withPendingRestarts } from './restarts.ts';
import { isOnTrial, isUnderWay, type Rollout, workloadsOnTrial } from './state.ts';
import { isTolerated } from './tolerance.ts';
import { countsForGate, stopWatching, withBatchWorkloads } from './watched.ts';

export interface Step {
  rollout: Rollout;
  /** To write now, one after the other. There is more than one only if nothing comes between batches. */
  batches?: Batch[];
  wait?: Wait | undefined;
  /** When another batch's wait ends, if that may be before the one that is reported. */
  wakeAt?: number;
  /** A check before the batch has failed. */
  failure?: GateFailure;
}

interface PreparedBatch extends Batch {
  judged: { workload: Workload; copy: string }[];
  /** Those that use what it changes, and will not see that. */
  restartNeeded: Workload[];
}

export function countDelivered(inputs: Inputs): number {
  return inputs.plan.targets.filter((verdict) => hasContent(verdict, inputs)).length;
}

/** Finds the workloads that a batch restarts, and ends it early if they are too many to judge. */
function prepare(batch: Batch, rollout: Rollout, inputs: Inputs): PreparedBatch | undefined {
  // An earlier list is enough to hold an update back, but not to let it through.
  const lists = untriedUpdates(batch.changes, rollout, inputs).map(({ place }) => inputs.workloads.in(place.namespace));
  const affected = batch.changes.map((change) =>
    isWrite(change) ? affectedBy(change, rollout.revision, rollout, inputs) : [],
  );
  if (lists.includes(undefined) || affected.includes(undefined)) return undefined;

  const prepared: PreparedBatch = { ...batch, changes: [], judged: [], restartNeeded: [] };
  for (const [index, change] of batch.changes.entries()) {
    const workloads = affected[index] ?? [];
    const judged =
      isWrite(change) && isOnTrial(rollout, inputs.intent) && !isTolerated(change.place.namespace, rollout)
        ? workloads.filter((each) => countsForGate(each, change, rollout, inputs))
        : [];
    const room = MOST_JUDGED - prepared.judged.length;
    const startsNamespace = index > 0 && change.place.namespace !== batch.changes[index - 1]?.place.namespace;
    if (startsNamespace && judged.length > room) break;
    prepared.changes.push(isWrite(change) ? withPendingRestarts(change, workloads) : change);
    prepared.judged.push(...judged.slice(0, room).map((workload) => ({ workload, copy: change.place.name })));
    const { namespace } = change.place;
    if (isWrite(change) && change.observed && mayRestartIn(namespace, inputs))
      prepared.restartNeeded.push(...needingRestart(change, inputs.workloads.seenIn(namespace) ?? [], inputs));
  }
  return prepared;
}

function lastDeliveredAfter({ changes }: Batch, { lastDelivered }: Rollout, inputs: Inputs): string | undefined {
  const positions = changes.flatMap((change) =>
    isWrite(change) && isFirstDelivery(change, inputs.intent) ? positionOf(change.place.namespace, inputs) : [],
  );
  return lastDelivered === undefined ? undefined : positions.reduce((a, b) => (a > b ? a : b), lastDelivered);
}

function withBatch(before: Rollout, batch: PreparedBatch, inputs: Inputs): Rollout {
  const {
    intent: { strategy },
    now,
  } = inputs;
  const timed = { ...before, lastBatchAt: now, intervalFrom: now };
  // After a failure, only the removal of dropped targets still goes in batches.
  if (!isUnderWay(before)) return timed;
  const endsWave = batch.wave > waveNamed(strategy, before.wave);
  // A namespace that was held back can come after a later wave, whose pause is then still to serve.
  const over = endsWave
    ? workloadsOnTrial(before).filter((each) => waveOf(namespaceOfWatched(each), inputs) < batch.wave)
    : [];
  return {
    ...withRestartsNeeded(withBatchWorkloads(stopWatching(timed, over), batch.judged), batch.restartNeeded),
    stage: { name: 'Applying', deliveredBefore: batch.retry ? countDelivered(inputs) : undefined },
    wave: batch.retry && !endsWave ? before.wave : waveName(strategy, batch.wave),
    // An unpaced batch may be cut short, and what it has not reached must not pass for copies that were lost.
    lastDelivered: isPaced(strategy) ? lastDeliveredAfter(batch, before, inputs) : before.lastDelivered,
  };
}

export function nextBatch(rollout: Rollout, changes: readonly Change[], inputs: Inputs): Step {
  const { intent, failures, now } = inputs;
  const waiting = untriedUpdates(changes, rollout, inputs).filter((write) => isHeldBack(write, inputs));
  const deadEnd = waiting.length > 0 && waiting.length === changes.length && whyAllHeldBack(waiting, inputs);
  if (deadEnd) return { rollout, wait: deadEnd };
  const heldBack = new Set<Change>(waiting);

  const batches = intoBatches(
    changes.filter((change) => isDue(requestFailureAt(failures, change.place), now) && !heldBack.has(change)),
    rollout,
    inputs,
  );
  const results = new Map<number, CheckResult>();
  // During a pause, what failed before it is still retried, so a later batch in the order may be due.
  const due = batches.find(({ wave }) => {
    if (!results.has(wave)) results.set(wave, checkBatch(rollout, inputs, wave));
    return results.get(wave)?.result === 'pass';
  });
  const failure = [...results.values()].find((each) => each.result === 'fail');
  if (failure) return { rollout, failure };
  const waits = [...results.values()].filter((each) => each.result === 'pending');
  const [wait] = waits;
  const wakeAt = Math.min(...waits.map(({ until }) => until ?? NEVER));

  const batch = due && prepare(due, rollout, inputs);
  if (due && !batch) {
    // Looking as far ahead as there are namespaces that must wait finds one that need not in a few rounds of reads.
    const ahead = batches.flatMap((each) => each.changes).slice(0, waiting.length);
    for (const { place } of untriedUpdates(ahead, rollout, inputs)) inputs.workloads.lastSeenIn(place.namespace);
  }
  if (!batch) return { rollout, wait, wakeAt };
  return { rollout: withBatch(rollout, batch, inputs), batches: isPaced(intent.strategy) ? [batch] : batches, wait };
}
