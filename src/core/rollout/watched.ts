// Keeps the list of watched workloads in step with the cluster. Whether they pass is for checks/health.ts to say.
//
// A workload is listed before its batch is written, and stays until its wave's pause is over. One that an attempt leaves
// behind is judged again by the next, however unhealthy it is by then: we may be the ones who broke it.
import { markHash } from '../hashes.ts';
import { failureAt } from '../observed.ts';
import { isEdited, revisionOn } from '../plan/observed.ts';
import { isUnread, isWrite, type Verdict } from '../plan/verdict.ts';
import { isMarkFor, predates } from '../workloads/mark.ts';
import { usesAny } from '../workloads/usage.ts';
import type { Workload } from '../workloads/workload.ts';
import { MOST_JUDGED } from './batches.ts';
import { copyIn, hasContent, type Inputs, mayRestartIn, verdictBeside } from './inputs.ts';
import { isRestarted, lookUp, owedRestarts } from './restarts.ts';
import { hasStableContent, isEvidence, isOnTrial, isPassing, type Rollout, type WatchedWorkload } from './state.ts';

/** A workload that stopped counting during its trial. */
export interface Vanished {
  watched: WatchedWorkload;
  why: string;
}

/** Room for one batch, and as many again from earlier ones. */
const MOST_WATCHED = 2 * MOST_JUDGED;

function watching({ key, uid }: Workload, copy: string, revision: number, attempt: number): WatchedWorkload {
  return { key, uid, copy, revision, attempt, gated: true };
}

/** For a workload that is yet to be restarted. */
function awaitingRestart(workload: Workload, copy: string, revision: number, attempt: number): WatchedWorkload {
  return { ...watching(workload, copy, revision, attempt), formerMark: markHash(workload.mark) };
}

/** A later entry for a workload replaces an earlier one. One that awaits its copy stands beside it, as it may not land. */
function withEntries(rollout: Rollout, entries: readonly WatchedWorkload[]): Rollout {
  const slotOf = ({ key, copy, awaitsCopy }: WatchedWorkload): string => (awaitsCopy ? `${key} ${copy}` : key);
  const all = [...new Map(entries.map((each) => [slotOf(each), each])).values()];
  const worth = (each: WatchedWorkload): number => (isPassing(each) ? 0 : each.attempt === rollout.attempt ? 2 : 1);
  const surplus = all
    .filter(({ gated }) => gated)
    .sort((a, b) => worth(a) - worth(b))
    .slice(0, -MOST_WATCHED);
  return without({ ...rollout, watched: all }, surplus);
}

/** Stops watching these workloads, and remembers if one of them has shown that the content works. */
export function without(rollout: Rollout, dropped: readonly WatchedWorkload[]): Rollout {
  if (dropped.length === 0) return rollout;
  const isDropped = new Set(dropped);
  return {
    ...rollout,
    watched: rollout.watched.filter((each) => !isDropped.has(each)),
    hasPassed: rollout.hasPassed || dropped.some((each) => each.attempt === rollout.attempt && isEvidence(each)),
  };
}

function entryFor({ key, uid }: Workload, { watched }: Rollout): WatchedWorkload | undefined {
  return watched.find((each) => each.key === key && each.gated && !each.awaitsCopy && (each.uid ?? uid) === uid);
}

/** One that was unhealthy before its batch does not count, unless an earlier attempt of ours left it so. */
export function counts(workload: Workload, rollout: Rollout): boolean {
  const { state } = workload.health;
  return state === 'healthy' || (state !== 'exempt' && entryFor(workload, rollout) !== undefined);
}

/** Lists a batch's workloads before it is written, so that it cannot pass for a batch without any if they vanish. */
export function withBatchWorkloads(rollout: Rollout, judged: readonly { workload: Workload; copy: string }[]): Rollout {
  const { revision, attempt } = rollout;
  const entries = judged.map(({ workload, copy }) => ({
    ...awaitingRestart(workload, copy, revision, attempt),
    awaitsCopy: true,
  }));
  return withEntries(rollout, [...rollout.watched, ...entries]);
}

/** Settles the entries that await their copy: the write has landed, may yet land, or will not. */
function withWritesSeen(rollout: Rollout, inputs: Inputs): Rollout {
  const settle = (watched: WatchedWorkload): WatchedWorkload[] => {
    const verdict = verdictBeside(watched, inputs);
    const isCurrent = watched.attempt === rollout.attempt;
    const landed = { ...watched, awaitsCopy: undefined };
    // Its target has gone, perhaps with the content in it.
    if (!verdict) return isCurrent ? [landed] : [];
    if (isUnread(verdict) || !inputs.payload) return [watched];
    // A pinned revision keeps its number when a key filter narrows it, so the number alone does not tell.
    const hasNumber = revisionOn(copyIn(verdict)) === watched.revision;
    if (hasNumber && (!isCurrent || hasContent(verdict, inputs))) return [landed];
    const isToBeWritten =
      rollout.stage.name === 'Applying' && isWrite(verdict) && !failureAt(inputs.failures, verdict.place);
    return isCurrent && isToBeWritten ? [watched] : [];
  };
  const awaiting = rollout.watched.filter(({ awaitsCopy }) => awaitsCopy);
  if (awaiting.length === 0) return rollout;
  return withEntries(rollout, [
    ...rollout.watched.filter(({ awaitsCopy }) => !awaitsCopy),
    ...awaiting.flatMap(settle),
  ]);
}

/** A write can land outside its batch: late, as a repair, or as a rollback. No restart for it escapes the gate. */
function withOwedRestarts(rollout: Rollout, inputs: Inputs): Rollout {
  const onTrial = isOnTrial(rollout, inputs.intent);
  const entries = owedRestarts(rollout, inputs).restarts.flatMap(({ workload, revision, verdict }) => {
    const known = entryFor(workload, rollout);
    const isJudged = onTrial && hasContent(verdict, inputs) && counts(workload, rollout);
    if (!isJudged && (!known || (onTrial && known.attempt === rollout.attempt))) return [];
    const entry = awaitingRestart(workload, verdict.place.name, revision, isJudged ? rollout.attempt : 0);
    return revision === revisionOn(copyIn(verdict)) ? entry : { ...entry, asIs: true };
  });
  return withEntries(rollout, [...rollout.watched, ...entries]);
}

/**
 * Whether a workload from an earlier attempt has the wanted content beside it. It is then judged, so that neither an
 * edit of another key nor the same value under a new number gets past a canary that we broke.
 */
export function mustRejoin(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): boolean {
  const isEarlier = watched.gated && !watched.awaitsCopy && watched.attempt !== rollout.attempt;
  return isEarlier && !hasStableContent(rollout) && hasContent(verdictBeside(watched, inputs), inputs);
}

export function isUndone(watched: WatchedWorkload, { mark }: Workload, { intent }: Inputs): boolean {
  const { revision, restartedAt, formerMark } = watched;
  if (revision === 0 || restartedAt === undefined) return false;
  return predates(mark, intent.owner, revision) || markHash(mark) === formerMark;
}

/** Whether somebody has changed the data that we wrote. Keys that a webhook adds do not count, except under a hold. */
export function isAltered(verdict: Verdict | undefined, { payload }: Inputs): boolean {
  const copy = copyIn(verdict);
  if (!copy || !payload || verdict?.action === 'none') return false;
  if (verdict?.action === 'hold') return isEdited(copy);
  return [...payload.digests].some(([key, digest]) => copy.digests.get(key) !== digest);
}

function whyGone(watched: WatchedWorkload, inputs: Inputs): string | undefined {
  const verdict = verdictBeside(watched, inputs);
  if (!verdict) return 'its namespace is deleted, has left the targets or no longer allows restarts';
  const canHaveContent = isWrite(verdict) || isUnread(verdict) || hasContent(verdict, inputs);
  if (!canHaveContent) return 'its copy no longer takes this revision';
  const workload = lookUp(watched, inputs);
  if (workload === 'missing') return 'it was deleted';
  if (workload?.health.state === 'exempt') return workload.health.detail;
  return workload && !usesAny(workload.uses, watched.copy) ? 'it no longer uses the copy' : undefined;
}

function rejoined(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): WatchedWorkload[] {
  if (!mustRejoin(watched, rollout, inputs)) return [watched];
  const workload = lookUp(watched, inputs);
  if (!workload) return [watched];
  if (workload === 'missing' || whyGone(watched, inputs)) return [];
  const { copy, revision } = watched;
  // An undone restart failed the attempt that made it. This one makes it again.
  const hasRestart = watched.restartedAt !== undefined && !isUndone(watched, workload, inputs);
  const isForThisContent = revisionOn(copyIn(verdictBeside(watched, inputs))) === revision;
  const entry = { ...watching(workload, copy, revision, rollout.attempt), formerMark: watched.formerMark };
  return [{ ...entry, asIs: !isForThisContent || undefined, restartedAt: hasRestart ? inputs.now : undefined }];
}

/** Notes that a restart has been made, and forgets a workload that there is nothing more to know about. */
function withRestartSeen(watched: WatchedWorkload, rollout: Rollout, inputs: Inputs): WatchedWorkload[] {
  if (watched.awaitsCopy || watched.restartedAt !== undefined) return [watched];
  const workload = verdictBeside(watched, inputs) ? lookUp(watched, inputs) : 'missing';
  const isKept = watched.gated && inputs.intent.strategy.gate !== undefined;
  if (workload === 'missing') return isKept ? [watched] : [];
  if (!workload || !isRestarted(workload, watched.revision, rollout, inputs)) return [watched];
  return isKept ? [{ ...watched, restartedAt: inputs.now }] : [];
}

/** Once rolled out, a workload need only keep what it had then, so that an autoscaler fails nothing. */
function withHealthSeen(watched: WatchedWorkload, workload: Workload, inputs: Inputs): WatchedWorkload {
  const { state, available, wanted } = workload.health;
  if (watched.replicas !== undefined) {
    const isHealthy = available >= Math.min(watched.replicas, wanted);
    return { ...watched, unhealthySince: isHealthy ? undefined : (watched.unhealthySince ?? inputs.now) };
  }
  const verdict = verdictBeside(watched, inputs);
  const runsContent =
    watched.restartedAt !== undefined &&
    !isUndone(watched, workload, inputs) &&
    hasContent(verdict, inputs) &&
    !isAltered(verdict, inputs);
  return runsContent && state === 'healthy' ? { ...watched, replicas: available } : watched;
}

/** The vanished workloads are still on the list that this returns. */
export function updateWatched(stored: Rollout, inputs: Inputs): { rollout: Rollout; vanished: Vanished[] } {
  const { intent, view, payload } = inputs;
  if (!intent.strategy.restartWorkloads) return { rollout: { ...stored, watched: [] }, vanished: [] };
  // Without rights on workloads nothing can be seen, which is not the same as their having gone.
  if (!view.policy.workloadRestarts) return { rollout: stored, vanished: [] };

  const each = (rollout: Rollout, change: (watched: WatchedWorkload) => WatchedWorkload[]): Rollout => ({
    ...rollout,
    watched: rollout.watched.flatMap(change),
  });
  const isJudging = payload !== undefined && isOnTrial(stored, intent);
  let rollout = withWritesSeen(stored, inputs);
  if (isJudging) rollout = each(rollout, (watched) => rejoined(watched, stored, inputs));
  rollout = each(rollout, (watched) => withRestartSeen(watched, stored, inputs));
  if (intent.strategy.gate) rollout = withOwedRestarts(rollout, inputs);
  else rollout = each(rollout, (watched) => (watched.restartedAt === undefined ? [{ ...watched, gated: false }] : []));
  if (!isJudging) return { rollout, vanished: [] };

  const vanished: Vanished[] = [];
  rollout = each(rollout, (watched) => {
    if (!watched.gated || watched.awaitsCopy || watched.attempt !== stored.attempt) return [watched];
    const why = whyGone(watched, inputs);
    if (why !== undefined) vanished.push({ watched, why });
    const workload = why === undefined && lookUp(watched, inputs);
    if (typeof workload !== 'object') return [watched];
    // An operator that owns the template would take back every restart, and so fail every revision.
    const isOperated = workload.hasController && watched.replicas === undefined && isUndone(watched, workload, inputs);
    return isOperated ? [] : [withHealthSeen(watched, workload, inputs)];
  });
  return { rollout, vanished };
}

/**
 * Lists the workloads whose copies had the content before this attempt. With no stable revision, as in a CR that was
 * made again, nothing says who broke an unhealthy one, so it counts too. Undefined until all could be looked at.
 */
export function withExistingUsers(rollout: Rollout, copies: readonly Verdict[], inputs: Inputs): Rollout | undefined {
  const judged = copies.filter(
    (verdict) => mayRestartIn(verdict.place.namespace, inputs) && !isAltered(verdict, inputs),
  );
  const lists = judged.map(({ place }) => inputs.workloads.in(place.namespace));
  if (lists.includes(undefined)) return undefined;

  const entries = judged.flatMap((verdict, index) =>
    (lists[index] ?? []).flatMap((workload): WatchedWorkload[] => {
      const { state, available } = workload.health;
      const isCounted = state === 'healthy' || (state !== 'exempt' && rollout.stableRevision === undefined);
      if (!isCounted || !usesAny(workload.uses, verdict.place.name) || entryFor(workload, rollout)) return [];
      const written = revisionOn(copyIn(verdict));
      const revision = isMarkFor(workload.mark, inputs.intent.owner, written) ? written : 0;
      const entry = watching(workload, verdict.place.name, revision, rollout.attempt);
      const replicas = state === 'healthy' ? available : undefined;
      return [{ ...entry, asIs: revision === 0 || undefined, restartedAt: inputs.now, replicas }];
    }),
  );
  return withEntries(rollout, [...rollout.watched, ...entries]);
}
