// Keeps the list of watched workloads in step with the cluster. Whether they pass is for checks/health.ts to say.
//
// A workload is listed before its batch is written, and stays until its wave's pause is over. One that an attempt leaves
// behind stays until it is healthy on the stable content, and counts in the next attempt however unhealthy it is by
// then: we may be the ones who broke it.

import { concernsWorkloads } from '../../shared/api/intent.ts';
import { requestFailureAt } from '../failures.ts';
import { markHash } from '../hashes.ts';
import { revisionOn } from '../plan/observed.ts';
import { isUnread, isWrite, type Verdict } from '../plan/verdict.ts';
import { isMarkOf } from '../workloads/mark.ts';
import { usesAny } from '../workloads/usage.ts';
import type { Workload } from '../workloads/workload.ts';
import { MOST_JUDGED } from './batches.ts';
import { withHealthSeen } from './health-seen.ts';
import { copyIn, hasContent, type Inputs, isAltered, verdictOnCopyOf } from './inputs.ts';
import { isRestartable, mountsOf } from './restart-needed.ts';
import { isRestarted, isUndone, lookUp, owedRestarts } from './restarts.ts';
import {
  EARLIER_ATTEMPT,
  entryFor,
  hasStableContent,
  isEvidence,
  isJudgedNow,
  isOnTrial,
  isPassing,
  mayStartPods,
  NOT_RESTARTED,
  type Rollout,
  type WatchedWorkload,
} from './state.ts';
import { isTolerated } from './tolerance.ts';

/** A workload that stopped counting during its trial. */
export interface Vanished {
  watched: WatchedWorkload;
  why: string;
  /** It could never have been judged, so its batch is like one that had no workload. */
  neverCounted: boolean;
}

/** Room for one batch, and as many again from earlier ones. */
const MOST_WATCHED = 2 * MOST_JUDGED;

function awaitingRestart(
  { key, uid, mark }: Workload,
  copy: string,
  revision: number,
  attempt: number,
): WatchedWorkload {
  return { step: 'AwaitingRestart', key, uid, copy, revision, attempt, gated: true, formerMark: markHash(mark) };
}

/** A later entry for a workload replaces an earlier one, but only once its write has landed, in case that fails. */
export function withEntries(rollout: Rollout, entries: readonly WatchedWorkload[]): Rollout {
  const slotOf = ({ key, copy, step }: WatchedWorkload): string => (step === 'AwaitingCopy' ? `${key} ${copy}` : key);
  const all = [...new Map(entries.map((each) => [slotOf(each), each])).values()];
  const worth = (each: WatchedWorkload): number => (isPassing(each) ? 0 : each.attempt === rollout.attempt ? 2 : 1);
  const surplus = all
    .filter(({ gated }) => gated)
    .sort((a, b) => worth(a) - worth(b))
    .slice(0, -MOST_WATCHED);
  return stopWatching({ ...rollout, watched: all }, surplus);
}

/** Remembers if one of them has shown that the content works. */
export function stopWatching(rollout: Rollout, dropped: readonly WatchedWorkload[]): Rollout {
  if (dropped.length === 0) return rollout;
  const isDropped = new Set(dropped);
  return {
    ...rollout,
    watched: rollout.watched.filter((each) => !isDropped.has(each)),
    hasPassed: rollout.hasPassed || dropped.some((each) => isJudgedNow(each, rollout) && isEvidence(each)),
  };
}

/**
 * One that was unhealthy before its batch does not count, unless we may have broken it: in an earlier attempt, or as an
 * earlier CR of this name whose copies have gone with it.
 */
export function countsForGate(workload: Workload, verdict: Verdict, rollout: Rollout, { intent }: Inputs): boolean {
  const { state } = workload.health;
  if (state === 'healthy' || state === 'exempt') return state === 'healthy';
  const isFromEarlierCR =
    rollout.stableRevision === undefined && verdict.action === 'create' && isMarkOf(workload.mark, intent.owner);
  return isFromEarlierCR || entryFor(workload, rollout) !== undefined;
}

/** Lists a batch's workloads before it is written, so that it cannot pass for a batch without any if they vanish. */
export function withBatchWorkloads(rollout: Rollout, judged: readonly { workload: Workload; copy: string }[]): Rollout {
  const { revision, attempt } = rollout;
  const entries = judged.map(
    ({ workload, copy }): WatchedWorkload => ({
      ...awaitingRestart(workload, copy, revision, attempt),
      step: 'AwaitingCopy',
    }),
  );
  return withEntries(rollout, [...rollout.watched, ...entries]);
}

/** Settles the entries that await their copy: the write has landed, may yet land, or will not. */
function withWritesSeen(rollout: Rollout, inputs: Inputs): Rollout {
  const settle = (watched: WatchedWorkload): WatchedWorkload[] => {
    const verdict = verdictOnCopyOf(watched, inputs);
    const isCurrent = watched.attempt === rollout.attempt;
    const landed: WatchedWorkload = { ...watched, step: 'AwaitingRestart' };
    // Its target has gone, perhaps with the content in it.
    if (!verdict) return isCurrent ? [landed] : [];
    if (isUnread(verdict) || !inputs.payload) return [watched];
    // A pinned revision keeps its number when a key filter narrows it, so the number alone does not tell.
    const hasNumber = revisionOn(copyIn(verdict)) === watched.revision;
    if (hasNumber && (!isCurrent || hasContent(verdict, inputs))) return [landed];
    const isToBeWritten =
      rollout.stage.name === 'Applying' && isWrite(verdict) && !requestFailureAt(inputs.failures, verdict.place);
    return isCurrent && isToBeWritten ? [watched] : [];
  };
  const awaiting = rollout.watched.filter(({ step }) => step === 'AwaitingCopy');
  if (awaiting.length === 0) return rollout;
  return withEntries(rollout, [
    ...rollout.watched.filter(({ step }) => step !== 'AwaitingCopy'),
    ...awaiting.flatMap(settle),
  ]);
}

/** A write can land outside its batch: late, as a repair, or as a rollback. No restart for it escapes the gate. */
function withOwedRestarts(rollout: Rollout, inputs: Inputs): Rollout {
  const onTrial = isOnTrial(rollout, inputs.intent);
  const { restarts, reloads } = owedRestarts(rollout, inputs);
  const unwatched = reloads.flatMap(({ workload, revision, verdict }) => {
    const known = entryFor(workload, rollout);
    const isWatched = known?.revision === revision || isTolerated(workload.namespace, rollout);
    if (isWatched || !onTrial || !hasContent(verdict, inputs)) return [];
    return withRestartSeen(awaitingRestart(workload, verdict.place.name, revision, rollout.attempt), rollout, inputs);
  });
  const entries = restarts.flatMap(({ workload, revision, verdict }) => {
    if (isTolerated(workload.namespace, rollout)) return [];
    const known = entryFor(workload, rollout);
    const isJudged = onTrial && hasContent(verdict, inputs) && countsForGate(workload, verdict, rollout, inputs);
    if (!isJudged && (!known || (onTrial && isJudgedNow(known, rollout)))) return [];
    const entry = awaitingRestart(workload, verdict.place.name, revision, isJudged ? rollout.attempt : EARLIER_ATTEMPT);
    return revision === revisionOn(copyIn(verdict)) ? entry : { ...entry, provesNothing: true };
  });
  return entries.length + unwatched.length > 0
    ? withEntries(rollout, [...rollout.watched, ...entries, ...unwatched])
    : rollout;
}

/**
 * Whether a workload from an earlier attempt has the wanted content beside it. It is then judged, so that neither an
 * edit of another key nor the same value under a new number gets past a canary that we broke.
 */
export function mustBeJudgedAgain(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): boolean {
  const isEarlier = watched.gated && watched.step !== 'AwaitingCopy' && watched.attempt !== rollout.attempt;
  return isEarlier && !hasStableContent(rollout) && hasContent(verdictOnCopyOf(watched, inputs), inputs);
}

/** Whether a workload that is not on trial has the stable content back, and is yet to be seen healthy on it. */
export function isRecovering(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): boolean {
  const isRestartMade = watched.step === 'RollingOut' || watched.step === 'RolledOut';
  if (!isRestartMade || (isOnTrial(rollout, inputs.intent) && isJudgedNow(watched, rollout))) return false;
  const verdict = verdictOnCopyOf(watched, inputs);
  if (!verdict) return false;
  return (hasStableContent(rollout) ? verdict : inputs.againstStable?.(verdict.place))?.action === 'none';
}

function whyGone(watched: WatchedWorkload, inputs: Inputs): string | undefined {
  const verdict = verdictOnCopyOf(watched, inputs);
  if (!verdict) return 'its namespace is deleted, has left the targets or no longer allows restarts';
  const canHaveContent = isWrite(verdict) || isUnread(verdict) || hasContent(verdict, inputs);
  if (!canHaveContent) return 'its copy no longer takes this revision';
  // That fails the gate, and the workload's going must not hide it.
  if (verdict.action === 'hold' && isAltered(verdict, inputs)) return undefined;
  const workload = lookUp(watched, inputs);
  if (workload === 'missing') return 'it was deleted';
  if (workload?.health.state === 'exempt') return workload.health.detail;
  if (workload && !usesAny(workload.uses, watched.copy)) return 'it no longer uses the copy';
  return workload && watched.reloads && !usesAny(mountsOf(workload), watched.copy)
    ? 'it no longer mounts the copy'
    : undefined;
}

function hasItsRevision(watched: WatchedWorkload, inputs: Inputs): boolean {
  return revisionOn(copyIn(verdictOnCopyOf(watched, inputs))) === watched.revision;
}

/** A workload is restarted once for a revision. If its copy has had anything else since, its pods may have read that. */
function withCopySeen(watched: WatchedWorkload, inputs: Inputs): WatchedWorkload {
  const verdict = verdictOnCopyOf(watched, inputs);
  const isUnknown = watched.step === 'AwaitingCopy' || !inputs.payload || (verdict !== undefined && isUnread(verdict));
  return isUnknown || hasItsRevision(watched, inputs) ? watched : { ...watched, provesNothing: true };
}

/** Pods that start on an edited or altered copy keep what they read, also after the copy is repaired. */
function withEditSeen(watched: WatchedWorkload, inputs: Inputs): WatchedWorkload {
  const copy = mayStartPods(watched) ? copyIn(verdictOnCopyOf(watched, inputs)) : undefined;
  return copy && (copy.keys.isEdited || copy.keys.altered.length > 0) ? { ...watched, provesNothing: true } : watched;
}

/** Puts a workload from an earlier attempt on trial again, with the full timeout. */
function judgedAgain(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): WatchedWorkload[] {
  const workload = mustBeJudgedAgain(watched, rollout, inputs) ? inputs.workloads.at(watched.key) : undefined;
  if (!workload) return [watched];
  const isForThisContent = hasItsRevision(watched, inputs);
  const entry = { ...watched, attempt: rollout.attempt, provesNothing: !isForThisContent || watched.provesNothing };
  const rollingOut: WatchedWorkload = { ...entry, step: 'RollingOut', restartedAt: inputs.now };
  // One that was made again under its name has started on the copy as it is.
  if (workload !== 'missing' && (watched.uid ?? workload.uid) !== workload.uid)
    return [{ ...rollingOut, uid: workload.uid, revision: NOT_RESTARTED, provesNothing: true }];
  // Removing a canary that never passed does not clear the content that it had. Other content starts afresh.
  if (workload === 'missing' || whyGone(watched, inputs))
    return isForThisContent && !isPassing(watched) ? [rollingOut] : [];
  // Its pods may have read something else than this revision, so only another restart can put that to the test.
  if (isForThisContent && watched.provesNothing && watched.revision !== NOT_RESTARTED)
    return [awaitingRestart(workload, watched.copy, watched.revision, rollout.attempt)];
  // An undone restart failed the attempt that made it. This one makes it again.
  const needsRestart = watched.step === 'AwaitingRestart' || isUndone(watched, workload, inputs);
  return [needsRestart ? { ...entry, step: 'AwaitingRestart' } : rollingOut];
}

/** Notes that a restart has been made. Without a gate there is then nothing more to know about the workload. */
function withRestartSeen(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): WatchedWorkload[] {
  const gated = watched.gated && inputs.intent.strategy.gate !== undefined;
  if (watched.step === 'RollingOut' || watched.step === 'RolledOut') return gated ? [watched] : [];
  if (watched.step === 'AwaitingCopy') return [{ ...watched, gated }];
  const workload = verdictOnCopyOf(watched, inputs) ? lookUp(watched, inputs) : 'missing';
  if (workload === 'missing') return gated ? [watched] : [];
  if (!workload) return [{ ...watched, gated }];
  const isMade = isRestarted(workload, watched, rollout, inputs);
  if (!isMade && isRestartable(workload, inputs)) return [{ ...watched, gated }];
  return gated ? [{ ...watched, step: 'RollingOut', restartedAt: inputs.now, reloads: !isMade || undefined }] : [];
}

function hasRecovered(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): boolean {
  const workload = isRecovering(watched, rollout, inputs) ? lookUp(watched, inputs) : undefined;
  return workload === 'missing' || workload?.health.state === 'healthy' || workload?.health.state === 'exempt';
}

function vanishingOf(watched: WatchedWorkload, inputs: Inputs): Vanished[] {
  const why = whyGone(watched, inputs);
  if (why !== undefined) return [{ watched, why, neverCounted: false }];
  const workload = lookUp(watched, inputs);
  // An operator that owns the template would take back every restart, and so fail every revision.
  const isOperated =
    typeof workload === 'object' &&
    workload.hasController &&
    mayStartPods(watched) &&
    isUndone(watched, workload, inputs);
  return isOperated ? [{ watched, why: 'its operator took the restart back', neverCounted: true }] : [];
}

/** The vanished workloads are still on the list that this returns. */
export function updateWatched(stored: Rollout, inputs: Inputs): { rollout: Rollout; vanished: Vanished[] } {
  const { intent, view, payload } = inputs;
  if (!concernsWorkloads(intent.strategy)) return { rollout: { ...stored, watched: [] }, vanished: [] };
  // Without rights on workloads nothing can be seen, which is not the same as their having gone.
  if (!view.policy.workloadRestarts) return { rollout: stored, vanished: [] };

  const isJudging = payload !== undefined && isOnTrial(stored, intent);
  const written = withWritesSeen(stored, inputs);
  const watched = written.watched
    .flatMap((each) => (isJudging ? judgedAgain(each, stored, inputs) : each))
    .flatMap((each) => withRestartSeen(each, stored, inputs))
    .map((each) => withEditSeen(each, inputs));
  const rollout = intent.strategy.gate ? withOwedRestarts({ ...written, watched }, inputs) : { ...written, watched };

  const vanished: Vanished[] = [];
  const seen = rollout.watched.flatMap((each) => {
    if (!isJudging || !isJudgedNow(each, rollout))
      return hasRecovered(each, rollout, inputs) ? [] : withCopySeen(each, inputs);
    const vanishing = vanishingOf(each, inputs);
    vanished.push(...vanishing);
    const workload = vanishing.length === 0 && lookUp(each, inputs);
    return typeof workload === 'object' ? withHealthSeen(each, workload, rollout, inputs) : each;
  });
  return { rollout: { ...rollout, watched: seen }, vanished };
}
