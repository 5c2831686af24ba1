// The gate's part of a decision: it looks at the workloads on trial, keeps account of what is proven, and gives a verdict.
import type { HealthGate } from '../../shared/api/intent.ts';
import { listSome } from '../../shared/api/names.ts';
import { NEVER } from '../../shared/time.ts';
import type { Payload } from '../content/payload.ts';
import { requestFailureAt } from '../failures.ts';
import { revisionOn } from '../plan/observed.ts';
import { copyIn, hasContent, isAltered } from '../plan/progress.ts';
import { isUnread, isWrite, type Verdict } from '../plan/verdict.ts';
import { paused, type Wait } from '../wait.ts';
import { namespaceOf, stuckPodOf, type Workload } from './consumers.ts';
import { isJudging, podsOnValue, withOwedTrials, withPassNoted, withRetrials, withSurvey } from './enlist.ts';
import {
  changeTimeOfKeys,
  type GateInputs,
  isInFirstWave,
  keysJudged,
  keysLackingAt,
  provenKeys,
  type Read,
  verdictOnCopyOf,
  whyUnjudged,
  workloadAt,
} from './inputs.ts';
import { changedBetween, EVERY_KEY, intersect, isEmpty, type KeySet, NO_KEY, overlap, union, without } from './keys.ts';
import type { WantedMetric } from './metrics.ts';
import { isRestarted, isUndone, owedRestarts, withoutRestarted } from './restarts.ts';
import { type Gate, isPending, isSameSubject, NEW_GATE, type Trial } from './state.ts';
import { UNKNOWN_COPY } from './stored.ts';
import { bakeTimeOf, hashOfKeys, look, type Outcome, type Rules } from './trial.ts';
import { allowance, bakeMsOf, brokenNamespaces, hasRecovered, withUnrecovered } from './unrecovered.ts';

/** How often to look at what holds nothing up, or what only a person can change. */
export const RELIST_MS = 30_000;
/** Each pass looks again at so many workloads of earlier batches, so that reads do not grow with the fleet. */
const MOST_REVISITED = 5;
/** The status lists proven keys by name, in at most so many characters. */
const MOST_PROOF_CHARACTERS = 32_768;

export interface GateNews {
  isNewAttempt: boolean;
  /** The content that the new attempt leaves behind, if that is known. */
  replaced: Payload | undefined;
  /** Whether a revocation has just made a revision stable, whose values then count as proven. */
  isRevoked: boolean;
}

export type GateVerdict = { result: 'pass' } | { result: 'pending'; wait: Wait } | { result: 'fail' };

/** A workload that could no longer be judged during its trial. */
export interface Vanished {
  workload: string;
  why: string;
}

export interface Judgement {
  state: Gate;
  verdict: GateVerdict;
  /** The keys that a workload which nobody waits for may yet prove. */
  hopedFor: KeySet;
  /** The watched workloads that this pass has not looked at. A wave ends only when there is none. */
  unseen: Read[];
  vanished: Vanished[];
  reads: Read[];
  metrics: WantedMetric[];
}

/** One trial after this pass's look at it. */
interface Seen extends Outcome {
  workload?: Workload;
  /** The keys that it would prove by passing. */
  keys: KeySet;
  /** Why it can no longer be judged. */
  gone?: string;
  /** It ends without a verdict, and without a word. */
  isOver?: boolean;
}

function bounded(keys: KeySet): KeySet {
  let room = MOST_PROOF_CHARACTERS;
  const fitting = [...keys.listed].filter((key) => (room -= key.length + 3) >= 0);
  // Proof that does not fit is dropped, which only makes the gate ask for it again.
  return room >= 0 ? keys : keys.allBut ? NO_KEY : { allBut: false, listed: new Set(fitting) };
}

/** Workloads that have passed stay watched. An unfinished trial must not hold up the content that may be the fix. */
function forNewAttempt(gate: Gate, replaced: Payload | undefined, inputs: GateInputs): Gate {
  const { payload } = inputs;
  const unfinished = gate.trials.filter(
    (each) => isPending(each) && (each.step !== 'AwaitingCopy' || mayHaveLanded(each, inputs)),
  );
  const isInDoubt = unfinished.some(({ step }) => step === 'Relapsed' || step === 'Passed');
  const interrupted = unfinished.map((each) => ({ ...each, outcome: 'interrupted' as const }));
  return {
    ...withUnrecovered(gate, interrupted, { attempt: inputs.attempt - 1, now: inputs.now }),
    proven:
      replaced && payload && !isInDoubt ? bounded(without(gate.proven, changedBetween(replaced, payload))) : NO_KEY,
    trials: gate.trials.filter((each) => each.role === 'required' && !isPending(each)),
    hasSurveyed: false,
    evidence: [],
  };
}

function mayHaveLanded(trial: Trial, inputs: GateInputs): boolean {
  const verdict = verdictOnCopyOf(trial, inputs);
  return verdict !== undefined && (isUnread(verdict) || revisionOn(copyIn(verdict)) === trial.revision);
}

/** For when the current revision has completed. Workloads that have not recovered stay listed while they are targets. */
export function withRevisionStable(gate: Gate, inputs: GateInputs): Gate {
  return {
    ...gate,
    provenStable: bounded(provenKeys(gate, inputs)),
    proven: NO_KEY,
    trials: [],
    unrecovered: gate.unrecovered.filter((each) => verdictOnCopyOf(each, inputs)),
    failure: undefined,
    hasSurveyed: false,
    ranUngated: false,
  };
}

/** The write of a trial's copy has landed, may yet land, or will not. */
function withWriteSeen(trial: Trial, inputs: GateInputs): Trial[] {
  if (trial.step !== 'AwaitingCopy') return [trial];
  const verdict = verdictOnCopyOf(trial, inputs);
  // A target that has gone may have taken the content with it.
  if (!verdict || hasContent(verdict, inputs))
    return [{ ...trial, step: trial.by === 'restart' ? 'AwaitingRestart' : 'RollingOut', waitingSince: inputs.now }];
  return isUnread(verdict) || (isWrite(verdict) && !requestFailureAt(inputs.failures, verdict.place)) ? [trial] : [];
}

/** A workload that somebody has rescued may be healthy, but not on this revision. */
function whyNotOnValue({ step }: Trial, verdict: Verdict, keys: KeySet, inputs: GateInputs): string | undefined {
  const [isWritten, isEdited] = [hasContent(verdict, inputs), isAltered(verdict, inputs)];
  if (isWritten && isEdited && verdict.action === 'hold') return 'its copy was held and edited';
  if (isWritten && copyIn(verdict)?.keys.altered.length) return 'an admission webhook altered its copy';
  const mayHaveRead = step !== 'Passed' && step !== 'AwaitingRestart' && overlap(keysLackingAt(verdict, inputs), keys);
  if (!isEdited || !mayHaveRead) return undefined;
  return isWritten ? 'its copy was edited while its pods started' : 'its copy was replaced with other content';
}

function whyGone(trial: Trial, workload: Workload, verdict: Verdict, inputs: GateInputs): string | undefined {
  if ((trial.uid ?? workload.uid) !== workload.uid) return 'it was deleted';
  if (!workload.uses.has(verdict.place.key)) return 'it no longer uses the copy';
  if ((trial.by === 'reload') !== (workload.restart === 'reloads')) return 'its restart annotation has changed';
  return whyUnjudged(workload, verdict.place, inputs);
}

/** Time on other keys proves nothing about those that the workload consumes now. */
function forKeys(trial: Trial, keys: KeySet, changedAt: number, now: number): Trial {
  const hash = hashOfKeys(keys);
  const known = { ...trial, keys: hash, changedAt: trial.changedAt ?? changedAt };
  if ((trial.keys ?? hash) === hash || trial.step === 'AwaitingRestart') return known;
  if (trial.step === 'Passed') return { ...known, proves: false };
  const again = { ...known, changedAt, bakeFrom: undefined, bakedMs: 0, seenAt: undefined };
  return trial.step === 'Relapsed' ? again : { ...again, step: 'RollingOut', mostReady: 0, waitingSince: now };
}

function see(trial: Trial, rules: Rules, inputs: GateInputs): Seen {
  const unseen: Seen = { trial, keys: NO_KEY };
  const verdict = verdictOnCopyOf(trial, inputs);
  if (!verdict)
    return { ...unseen, gone: 'its namespace is deleted, has left the targets or no longer allows restarts' };
  if (trial.step === 'AwaitingCopy' || isUnread(verdict)) return unseen;
  const copy = copyIn(verdict);
  if (!copy && !isWrite(verdict)) return { ...unseen, gone: 'its copy no longer takes this revision' };

  const found = workloadAt(trial.workload, inputs);
  const keys = typeof found === 'object' ? keysJudged(found, verdict.place, inputs) : EVERY_KEY;
  const lacking = keysLackingAt(verdict, inputs);
  const isRescued = (why: string): Seen => ({
    ...unseen,
    isOver: trial.role !== 'required',
    failure: `${why}, so its pods may not run this revision`,
  });
  const rescue = trial.role === 'witness' ? undefined : whyNotOnValue(trial, verdict, keys, inputs);
  if (rescue) return isRescued(rescue);
  if (trial.role === 'witness' && (!copy || copy.keys.isEdited)) return { ...unseen, isOver: true };
  if (found === undefined) return unseen;
  if (found === 'missing') return { ...unseen, gone: 'it was deleted, or no longer uses the copy' };
  const gone = whyGone(trial, found, verdict, inputs);
  if (gone) return { ...unseen, gone };

  const changedAt = copy ? changeTimeOfKeys(copy, keys) : inputs.now;
  const isChanged = changedAt > (trial.changedAt ?? changedAt);
  const isReplaced = copy && !copy.keys.isEdited && !hasContent(verdict, inputs) && overlap(lacking, keys);
  if (trial.role === 'witness' ? isChanged : trial.step === 'Passed' && isReplaced) return { ...unseen, isOver: true };
  const hasRestarted =
    trial.by === 'restart' && (trial.step !== 'AwaitingRestart' || isRestarted(found, trial, inputs));
  if (hasRestarted && isUndone(trial, found, inputs)) {
    const advice =
      'if an operator keeps doing that, annotate the workload with propagator.platform.dev/restart: "never"';
    const undone = isRescued('its restart was undone');
    return { ...undone, failure: `${undone.failure}; ${advice}` };
  }

  const current = forKeys(trial, keys, changedAt, inputs.now);
  const restartError = inputs.failures.get(trial.workload)?.message;
  const pods = podsOnValue(current, found, inputs);
  const outcome = look(current, { workload: found, pods, isRestarted: hasRestarted, restartError }, rules);
  if (!copy && trial.step !== 'Passed' && outcome.trial.mostReady > trial.mostReady)
    return isRescued('it turned healthy while its copy was gone');
  // A workload that has passed says nothing about what was written to its copy since.
  const isIntact = trial.step !== 'Passed' || !isChanged;
  return { ...outcome, workload: found, keys: current.proves && isIntact ? without(keys, lacking) : NO_KEY };
}

/** Those of a long list that this pass looks at. Over many passes, each has its turn. */
function revisited<Item>(items: readonly Item[], now: number): Item[] {
  const start = now % Math.max(1, items.length);
  return [...items.slice(start), ...items.slice(0, start)].slice(0, MOST_REVISITED);
}

/** Every pass looks at the batch under way, and at the workloads whose passing is the proof. */
function isWatchedClosely(trial: Trial): boolean {
  return trial.proves || isPending(trial);
}

/** Workloads are read and not watched: about 50 requests a second at most. */
function pollMsOf({ trials }: Gate): number {
  const close = trials.filter(isWatchedClosely);
  return Math.max(close.every(({ step }) => step === 'Baking' || step === 'Passed') ? 1000 : 500, close.length * 40);
}

function rulesFor({ proves }: Trial, spec: HealthGate, pollMs: number, inputs: GateInputs): Rules {
  const { intent, view, now, samples, workloads } = inputs;
  // Content that has been stable has had its time, unless it must be proven again.
  const isWaived = inputs.isGoingBack && !proves;
  const metrics = isWaived ? [] : (spec.metrics ?? []);
  return {
    now,
    timeoutMs: spec.timeoutSeconds * 1000,
    bakeMs: isWaived ? 0 : bakeMsOf(spec, proves),
    syncMs: isWaived ? 0 : view.policy.kubeletSyncSeconds * 1000,
    metrics,
    rangeMs: Math.max(0, ...metrics.map(({ name }) => view.policy.metricRangeSeconds[name] ?? 0)) * 1000,
    samples,
    longestGapMs: workloads.isAlwaysWatched ? NEVER : pollMs + 4000,
    mayTimeOut: !intent.suspended,
  };
}

function hasPassed({ trial, workload }: Seen): boolean {
  return workload !== undefined && trial.step === 'Passed' && trial.waitingSince === undefined;
}

/** Never in the first wave, and only if the values that the workload failed on are proven by others. */
function isExcusable(failed: Seen, all: readonly Seen[], gate: Gate, inputs: GateInputs): boolean {
  const { trial } = failed;
  const namespace = namespaceOf(trial.workload);
  if (isInFirstWave(namespace, inputs) || brokenNamespaces(gate, inputs).add(namespace).size > allowance(inputs))
    return false;
  if (!trial.proves) return true;
  const others = all.filter((each) => hasPassed(each) && namespaceOf(each.trial.workload) !== namespace);
  const mayBeOwnProof = trial.step === 'Passed' || trial.step === 'Relapsed';
  const earlier = provenKeys(mayBeOwnProof ? { ...gate, proven: NO_KEY } : gate, inputs);
  const keys = intersect(failed.workload ? failed.keys : EVERY_KEY, inputs.newKeys);
  return isEmpty(without(keys, union([earlier, ...others.map((each) => each.keys)])));
}

/** Deleting a canary that crashes must not turn its batch into one that had nothing to judge. */
function withVanishingJudged(all: readonly Seen[], { evidence }: Gate, { revision }: GateInputs): Seen[] {
  const isLeft = ({ trial, gone, isOver }: Seen): boolean =>
    trial.role === 'required' && trial.step !== 'AwaitingCopy' && !gone && !isOver;
  const isOfAttempt = ({ trial }: Seen): boolean => isPending(trial) || trial.revision === revision;
  const hasOther = evidence.some(({ passedCount }) => passedCount > 0) || all.filter(isLeft).some(isOfAttempt);
  return all.map((seen) =>
    seen.gone && isPending(seen.trial) && !hasOther
      ? { ...seen, failure: `${seen.gone}, and no other workload has passed` }
      : seen,
  );
}

function withFailure(gate: Gate, failures: readonly Seen[], inputs: GateInputs): Gate {
  const [{ trial: first, failure: cause = '' }] = failures as [Seen];
  const ended = [
    ...gate.trials.filter(isPending).map((each) => ({ ...each, outcome: 'interrupted' as const })),
    ...failures.map(({ trial, metric }) => ({ ...trial, metric, outcome: 'failed' as const })),
  ];
  const records = ended.filter((each, index) => !ended.slice(index + 1).some((later) => isSameSubject(each, later)));
  return {
    ...withUnrecovered(gate, records, inputs),
    proven: NO_KEY,
    trials: [],
    failure: { revision: inputs.revision, workload: first.workload, cause },
  };
}

function waitFor(pending: readonly Seen[], rulesOf: (trial: Trial) => Rules, now: number): Wait {
  const isBaking = ({ trial, workload }: Seen): boolean => workload !== undefined && trial.seenAt !== undefined;
  const awaited = pending
    .filter((each) => !isBaking(each))
    .map(({ trial, workload }) => {
      const stuck = workload && stuckPodOf(workload);
      return `${trial.workload}${stuck ? ` (delete its pod ${stuck} if that stays unready)` : ''}`;
    });
  if (awaited.length > 0) return { reason: 'AwaitingWorkloads', message: `waits for ${listSome(awaited)}` };
  const lacking = pending.find(({ lack }) => lack !== undefined);
  if (lacking) {
    const { metric, trial, lack } = lacking;
    return {
      reason: 'AwaitingMetrics',
      message: `waits for the metric ${metric} in ${namespaceOf(trial.workload)}, which ${lack}`,
    };
  }
  const ends = pending.map(
    ({ trial }) => Math.max(now, trial.bakeFrom ?? now) + bakeTimeOf(trial, rulesOf(trial)) - trial.bakedMs,
  );
  const end = Math.max(...ends);
  const names = pending.map(({ trial }) => `${trial.workload}${trial.step === 'Relapsed' ? ' (after a relapse)' : ''}`);
  // Past its end, only the metrics' last answer is missing.
  return paused('Baking', `watches ${listSome(names)}`, end > now ? end : undefined);
}

const PASSING: Omit<Judgement, 'state'> = {
  verdict: { result: 'pass' },
  hopedFor: NO_KEY,
  unseen: [],
  vanished: [],
  reads: [],
  metrics: [],
};

function cannotSee(what: string): GateVerdict {
  return { result: 'pending', wait: { reason: 'AwaitingWorkloads', message: `waits until it can see ${what}` } };
}

/** Puts on trial whatever has the content and has not been judged. What cannot be read may be broken, so that is waited for. */
function enlisted(stored: Gate, inputs: GateInputs): { gate: Gate; reads: Read[]; hidden: string | undefined } {
  const written = { ...stored, trials: stored.trials.flatMap((each) => withWriteSeen(each, inputs)) };
  const owed = owedRestarts(written, inputs);
  const retried = withRetrials(withOwedTrials(written, owed, inputs), inputs);
  const { gate, reads } = withSurvey(retried.gate, inputs);
  const unread = [...gate.trials, ...gate.unrecovered].find((each) => verdictOnCopyOf(each, inputs)?.action === 'read');
  const [first] = [...(unread ? [unread] : []), ...owed.unlisted, ...retried.reads, ...reads];
  const where = first && ('namespace' in first ? first.namespace : namespaceOf(first.workload));
  const hidden = where ? `what became of ${where}` : gate.hasSurveyed ? undefined : 'every copy';
  return { gate, reads: [...owed.reads, ...retried.reads, ...reads], hidden };
}

function judgeTrials(stored: Gate, spec: HealthGate, inputs: GateInputs): Judgement {
  const { now } = inputs;
  const start = enlisted(stored, inputs);
  const pollMs = pollMsOf(start.gate);
  const rulesOf = (trial: Trial): Rules => rulesFor(trial, spec, pollMs, inputs);
  const earlier = start.gate.trials.filter((each) => !isWatchedClosely(each));
  const toRead = [...start.gate.trials.filter(isWatchedClosely), ...revisited(earlier, now)];
  const all = withVanishingJudged(
    start.gate.trials.map((each) => see(each, rulesOf(each), inputs)),
    start.gate,
    inputs,
  );
  const outcome = {
    ...PASSING,
    vanished: all.flatMap(({ trial, gone }) =>
      gone && trial.role === 'required' ? { workload: trial.workload, why: gone } : [],
    ),
    reads: [
      ...start.reads,
      ...toRead.filter((each) => verdictOnCopyOf(each, inputs)).map(({ workload }) => ({ workload })),
    ],
    metrics: all.flatMap(({ wanted = [] }) => wanted),
  };

  let gate = start.gate;
  for (const [index, { trial, workload }] of all.entries()) {
    if (!workload || trial.step !== 'Passed' || start.gate.trials[index]?.step === 'Passed') continue;
    gate = withPassNoted(gate, workload, Math.round(Math.min(trial.bakedMs, rulesOf(trial).bakeMs) / 1000), inputs);
    gate = { ...gate, unrecovered: gate.unrecovered.filter((each) => !isSameSubject(each, trial)) };
  }
  let kept = all.filter(({ gone, isOver }) => !gone && !isOver);
  const failures = all.filter(({ trial, failure }) => failure !== undefined && trial.role === 'required');
  for (const [index, each] of failures.entries()) {
    if (!isExcusable(each, all, gate, inputs)) {
      const state = withFailure({ ...gate, trials: kept.map(({ trial }) => trial) }, failures.slice(index), inputs);
      return { ...outcome, state, verdict: { result: 'fail' } };
    }
    gate = withUnrecovered(gate, [{ ...each.trial, metric: each.metric, outcome: 'tolerated' }], inputs);
    kept = kept.filter(({ trial }) => namespaceOf(trial.workload) !== namespaceOf(each.trial.workload));
  }
  gate = { ...gate, trials: kept.map(({ trial }) => trial) };

  const isUnseen = ({ workload }: Seen): boolean => workload === undefined;
  const pending = kept.filter((each) => isPending(each.trial) || (each.trial.proves && isUnseen(each)));
  if (pending.length > 0)
    return { ...outcome, state: gate, verdict: { result: 'pending', wait: waitFor(pending, rulesOf, now) } };
  if (start.hidden) return { ...outcome, state: gate, verdict: cannotSee(start.hidden) };

  const passed = kept.filter(hasPassed);
  const hasCanaryPassed = passed.some(({ trial }) => trial.role === 'required' && trial.revision === inputs.revision);
  const hopeful = kept.filter(({ trial, failure }) => trial.step !== 'Passed' && failure === undefined);
  return {
    ...outcome,
    state: {
      ...gate,
      proven: bounded(union([gate.proven, ...passed.map(({ keys }) => keys)])),
      failure: hasCanaryPassed ? undefined : gate.failure,
    },
    hopedFor: union(hopeful.map(({ keys }) => keys)),
    unseen: kept
      .filter((each) => each.trial.role === 'required' && isUnseen(each))
      .map(({ trial }) => ({ workload: trial.workload })),
  };
}

/** Takes the workloads that are healthy again off the list. One that is on trial leaves it by passing. */
function withoutRecovered(gate: Gate, inputs: GateInputs): { gate: Gate; reads: Read[] } {
  const isOnTrial = (record: Gate['unrecovered'][number]): boolean =>
    gate.trials.some((trial) => isSameSubject(trial, record) && trial.step !== 'Passed');
  const idle = gate.unrecovered.filter((each) => verdictOnCopyOf(each, inputs) && !isOnTrial(each));
  const recovered = idle.filter((record) => {
    const workload = workloadAt(record.workload, inputs);
    return workload !== undefined && hasRecovered(record, workload, inputs);
  });
  const toRead = inputs.phase === 'underWay' ? revisited(idle, inputs.now) : idle;
  return {
    gate:
      recovered.length > 0
        ? { ...gate, unrecovered: gate.unrecovered.filter((each) => !recovered.includes(each)) }
        : gate,
    reads: toRead.map(({ workload }) => ({ workload })),
  };
}

function withCopiesFound(gate: Gate, { plan }: GateInputs): Gate {
  if (!gate.unrecovered.some(({ copy }) => copy === UNKNOWN_COPY)) return gate;
  const names = new Map(plan.targets.map(({ place }) => [place.namespace, place.name]));
  const unrecovered = gate.unrecovered.flatMap((each) => {
    const copy = each.copy === UNKNOWN_COPY ? names.get(namespaceOf(each.workload)) : each.copy;
    return copy === undefined ? [] : { ...each, copy };
  });
  return { ...gate, unrecovered };
}

export function judge(stored: Gate, { isNewAttempt, replaced, isRevoked }: GateNews, inputs: GateInputs): Judgement {
  const { intent, view, payload, phase } = inputs;
  const { gate: spec, restartWorkloads } = intent.strategy;
  let gate = withCopiesFound(stored, inputs);
  if (isRevoked) gate = { ...NEW_GATE, provenStable: EVERY_KEY, restartNeeded: gate.restartNeeded };
  if (isNewAttempt) gate = forNewAttempt(gate, replaced, inputs);
  if (inputs.stableRevision === undefined) gate = { ...gate, provenStable: NO_KEY };
  if (inputs.hasStableContent && phase !== 'failed') gate = { ...gate, failure: undefined };
  // Without rights on workloads nothing can be seen, which is not the same as their having gone.
  const listed = view.policy.workloadRestarts ? withoutRestarted(gate, inputs) : { gate, reads: [] };
  gate = listed.gate;

  if (!spec) {
    const { provenStable, restartNeeded, restartsOwed, failure } = gate;
    const ranUngated = gate.ranUngated || (restartWorkloads && phase === 'underWay');
    const state = { ...NEW_GATE, provenStable, restartNeeded, restartsOwed, ranUngated };
    // A failure stays for as long as its rollout does, which is until the next attempt.
    return { ...PASSING, reads: listed.reads, state: phase === 'failed' ? { ...state, failure } : state };
  }
  if (!payload || !view.policy.workloadRestarts) {
    const isAwaited = isJudging(inputs) && gate.trials.some(isPending);
    return {
      ...PASSING,
      reads: listed.reads,
      state: gate,
      ...(isAwaited && { verdict: cannotSee('the workloads on trial') }),
    };
  }
  const judged = isJudging(inputs) ? judgeTrials(gate, spec, inputs) : { ...PASSING, state: gate };
  const recovered = withoutRecovered(judged.state, inputs);
  return { ...judged, state: recovered.gate, reads: [...listed.reads, ...judged.reads, ...recovered.reads] };
}

/** When to look at the workloads again. Those that are recovering are followed closely for one timeout. */
export function nextLook(gate: Gate, inputs: GateInputs): number {
  const { intent, payload, view, now } = inputs;
  if (!view.policy.workloadRestarts) return NEVER;
  if (payload && isJudging(inputs) && gate.trials.length > 0) return now + pollMsOf(gate);
  const timeoutMs = (intent.strategy.gate?.timeoutSeconds ?? 0) * 1000;
  const copies = gate.unrecovered.flatMap((each) => copyIn(verdictOnCopyOf(each, inputs)) ?? []);
  if (copies.some((copy) => changeTimeOfKeys(copy, EVERY_KEY) + timeoutMs > now))
    return now + Math.max(1000, copies.length * 40);
  return copies.length + gate.restartNeeded.length > 0 ? now + RELIST_MS : NEVER;
}
