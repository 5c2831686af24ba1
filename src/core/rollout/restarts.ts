// Restarts. A write that changes what workloads use names them on the copy, so no crash can part the two. They are
// restarted in a later pass, and then taken off the copy. One that the gate judges without a restart is named there too.
import { uidOnCopies } from '../../shared/api/generated.ts';
import { concernsWorkloads } from '../../shared/api/intent.ts';
import { listIn, OWNER_UID, PENDING_RESTARTS } from '../../shared/api/markers.ts';
import { FAILURE_KEY, requestFailureAt } from '../failures.ts';
import { markHash } from '../hashes.ts';
import { type ObservedObject, revisionOn } from '../plan/observed.ts';
import { changesChecksum, changesData, isWrite, type Place, type Verdict, type Write } from '../plan/verdict.ts';
import { predates, restartMark, secondMark } from '../workloads/mark.ts';
import { usesAny, usesChange } from '../workloads/usage.ts';
import type { Workload } from '../workloads/workload.ts';
import { copyIn, hasContent, type Inputs, mayRestartIn, namespaceOfWatched, verdictOnCopyOf } from './inputs.ts';
import { isRestartable, mountsOf } from './restart-needed.ts';
import {
  entryFor,
  gateFailureOf,
  isOnTrial,
  isUnderWay,
  NOT_RESTARTED,
  type Rollout,
  type WatchedWorkload,
} from './state.ts';

export interface Restart {
  id: string;
  workload: Workload;
  revision: number;
  /** The value for the pod template's annotation. */
  mark: string;
  /** The copy that calls for it. */
  verdict: Verdict;
}

export interface OwedRestarts {
  /** Those to make now, unless they are backing off. */
  restarts: Restart[];
  /** The workloads that copies name, and that are not to be restarted. */
  reloads: Pick<Restart, 'workload' | 'revision' | 'verdict'>[];
  /** Copies that still name workloads, all of which have been restarted. */
  finished: Place[];
  /** Copies that name workloads which could not be looked at. */
  unlisted: Place[];
}

/** Enough to tell the workloads of one namespace apart, and short enough for thousands to fit an annotation. */
function shortUid({ uid }: Workload): string {
  return uid.slice(0, 8);
}

function pendingOn(copy: ObservedObject | undefined): string[] {
  return listIn(copy?.metadata.annotations, PENDING_RESTARTS) ?? [];
}

function idOf({ uid }: Workload, revision: number, { attempt }: Rollout): string {
  return `restart ${uid} for revision ${revision} in attempt ${attempt}`;
}

type RestartFor = Pick<WatchedWorkload, 'revision' | 'formerMark'>;

/** It differs from the mark that the workload had before, or nothing would restart. */
function markFor({ revision, formerMark }: RestartFor, { intent }: Inputs): string {
  const mark = restartMark(intent, revision);
  return formerMark !== undefined && formerMark === markHash(mark) ? secondMark(mark) : mark;
}

/** The mark alone would not do: an operator may have taken it off again before we look. */
export function isRestarted(workload: Workload, request: RestartFor, rollout: Rollout, inputs: Inputs): boolean {
  return workload.mark === markFor(request, inputs) || inputs.done.has(idOf(workload, request.revision, rollout));
}

export function isUndone(
  { step, revision, formerMark, reloads }: WatchedWorkload,
  { mark }: Workload,
  { intent }: Inputs,
): boolean {
  if (reloads || revision === NOT_RESTARTED || step === 'AwaitingCopy' || step === 'AwaitingRestart') return false;
  return predates(mark, intent.owner, revision) || markHash(mark) === formerMark;
}

/** Anyone can create an object with our markers, so a workload that one names counts only if it uses that object. */
function stillOwed(copy: ObservedObject, workloads: readonly Workload[], rollout: Rollout, inputs: Inputs): Workload[] {
  const pending = new Set(pendingOn(copy));
  return workloads.filter(
    (each) =>
      pending.has(shortUid(each)) &&
      usesAny(each.uses, copy.metadata.name) &&
      !isRestarted(each, { revision: revisionOn(copy) }, rollout, inputs),
  );
}

/** A restart waits if its copy is about to change, and after a failed gate only the stable revision gets any. */
function mayRestartNow(verdict: Verdict, revision: number, rollout: Rollout, inputs: Inputs): boolean {
  if (
    (inputs.intent.suspended && revision !== rollout.revocation?.replacedBy) ||
    copyIn(verdict)?.metadata.annotations?.[OWNER_UID] !== uidOnCopies(inputs.intent)
  )
    return false;
  if (revision === rollout.stableRevision) return true;
  return !gateFailureOf(rollout) && (!isWrite(verdict) || hasContent(verdict, inputs));
}

/** The watched workload as it is now: undefined if it has not been read, `missing` if it is gone or another. */
export function lookUp({ key, uid }: WatchedWorkload, { workloads }: Inputs): Workload | 'missing' | undefined {
  const workload = workloads.at(key);
  return typeof workload === 'object' && (uid ?? workload.uid) !== workload.uid ? 'missing' : workload;
}

export function owedRestarts(rollout: Rollout, inputs: Inputs): OwedRestarts {
  const restarts = new Map<string, Restart>();
  const owed: OwedRestarts = { restarts: [], reloads: [], finished: [], unlisted: [] };
  const owe = (workload: Workload, request: RestartFor, verdict: Verdict): void => {
    const { revision } = request;
    const [id, mark] = [idOf(workload, revision, rollout), markFor(request, inputs)];
    restarts.set(workload.key, { id, workload, revision, mark, verdict });
  };
  if (!concernsWorkloads(inputs.intent.strategy)) return owed;

  // The gate has a list of its own, for a workload whose restart was undone, or whose copy was deleted meanwhile.
  for (const watched of rollout.watched.filter(({ step }) => step === 'AwaitingRestart')) {
    const verdict = verdictOnCopyOf(watched, inputs);
    const workload = verdict && mayRestartNow(verdict, watched.revision, rollout, inputs) && lookUp(watched, inputs);
    if (!verdict || typeof workload !== 'object' || !usesAny(workload.uses, watched.copy)) continue;
    if (isRestartable(workload, inputs) && !isRestarted(workload, watched, rollout, inputs))
      owe(workload, watched, verdict);
  }
  for (const verdict of inputs.plan.targets) {
    const [copy, { place }] = [copyIn(verdict), verdict];
    if (copy?.metadata.annotations?.[PENDING_RESTARTS] === undefined) continue;
    if (!mayRestartIn(place.namespace, inputs) || !mayRestartNow(verdict, revisionOn(copy), rollout, inputs)) continue;
    const workloads = inputs.workloads.in(place.namespace);
    const named = workloads && stillOwed(copy, workloads, rollout, inputs);
    const left = named?.filter((each) => isRestartable(each, inputs));
    for (const workload of named?.filter((each) => !isRestartable(each, inputs)) ?? [])
      owed.reloads.push({ workload, revision: revisionOn(copy), verdict });
    if (!left) owed.unlisted.push(place);
    else if (left.length === 0) owed.finished.push(place);
    for (const workload of left ?? []) owe(workload, { revision: revisionOn(copy) }, verdict);
  }
  return { ...owed, restarts: [...restarts.values()] };
}

/** Whether there is work on restarts that has not been tried. What has failed holds nothing up but the gate. */
export function isRestarting(rollout: Rollout, inputs: Inputs): boolean {
  const { restarts, finished, unlisted } = owedRestarts(rollout, inputs);
  const { failures } = inputs;
  return (
    restarts.some(({ workload }) => !failures.has(workload.key)) ||
    finished.some(({ key }) => !failures.has(FAILURE_KEY.updateMetadata(key))) ||
    unlisted.some((place) => !requestFailureAt(failures, place))
  );
}

/** Whether pods would find a content that they have not had. A repair only gives back the one that they had. */
function bringsNewContent(write: Write, revision: number, rollout: Rollout): boolean {
  const { place, observed, damaged } = write;
  const runsAnother = (watched: WatchedWorkload): boolean =>
    watched.revision !== revision && watched.copy === place.name && namespaceOfWatched(watched) === place.namespace;
  if (!observed) return (isUnderWay(rollout) && revision === rollout.revision) || rollout.watched.some(runsAnother);
  return !damaged || changesChecksum(write);
}

/** The workloads to restart or to judge after a write, or undefined if that cannot be told, and so the write must wait. */
export function affectedBy(write: Write, revision: number, rollout: Rollout, inputs: Inputs): Workload[] | undefined {
  const { place, observed } = write;
  if (!mayRestartIn(place.namespace, inputs)) return [];
  const isNews = bringsNewContent(write, revision, rollout) && changesData(write);
  if (!isNews && pendingOn(observed).length === 0) return [];
  const workloads = inputs.workloads.in(place.namespace);
  const owed = new Set(workloads && observed && stillOwed(observed, workloads, rollout, inputs));
  const mark = restartMark(inputs.intent, revision);
  const isJudged = isOnTrial(rollout, inputs.intent) && revision === rollout.revision;
  return workloads?.filter((each) => {
    if (isRestartable(each, inputs))
      return each.mark !== mark && (owed.has(each) || (isNews && usesChange(each.uses, write)));
    // Once the copy is written, it is too late to see whether the workload was healthy before.
    const counts = each.health.state === 'healthy' || (each.health.state !== 'exempt' && entryFor(each, rollout));
    return isJudged && (owed.has(each) || (isNews && counts && usesChange(mountsOf(each), write)));
  });
}

export function withPendingRestarts(write: Write, workloads: readonly Workload[]): Write {
  if (workloads.length === 0) return write;
  const annotations = { ...write.marks.annotations, [PENDING_RESTARTS]: workloads.map(shortUid).join(',') };
  return { ...write, marks: { ...write.marks, annotations } };
}
