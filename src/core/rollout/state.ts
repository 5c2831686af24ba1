// The state of a CR's latest rollout. All times are epoch milliseconds.
import { holdsRevisionsBack, type Intent } from '../../shared/api/intent.ts';
import type {
  FailedWorkload,
  PreviousRevision,
  RestartNeeded,
  Revocation,
  StoredRevision,
} from '../../shared/api/status.ts';

/**
 *     Starting ─▶ Waiting ─▶ Applying ─▶ Verifying ─▶ Waiting ... ─▶ Complete
 *                                           ├─▶ RollingBack ─▶ RolledBack
 *                                           └─▶ Halted
 */
export type Stage =
  /** Looks for copies that have the content already. They are judged before any other gets it. */
  | { name: 'Starting'; settling?: Settling | undefined }
  /** Between batches. */
  | { name: 'Waiting' }
  /** A batch is being written, and its workloads restarted. */
  | ApplyingStage
  /** Its workloads are rolling out. */
  | { name: 'Verifying' }
  | { name: 'Complete' }
  | FailedStage;

/** Nothing has been stored or written under the revision's number yet, so a further edit keeps that number. */
export interface Settling {
  firstChangeAt: number;
  lastChangeAt: number;
}

export interface ApplyingStage {
  name: 'Applying';
  /** Set for a batch of retries: how many copies had the content before it. */
  deliveredBefore?: number;
}

export interface FailedStage {
  name: 'RollingBack' | 'RolledBack' | 'Halted';
  workload: string;
  cause: string;
}

/** In place of an attempt's number, for a workload that some earlier one changed. */
export const EARLIER_ATTEMPT = 0;
/** In place of a revision's number, for a workload that is judged as it stands. */
export const NOT_RESTARTED = 0;

/** A workload that the gate judges, or that an earlier attempt changed and never saw through. */
export type WatchedWorkload = WorkloadStep & {
  /** `Kind/namespace/name`. */
  key: string;
  /** Unset in a status that the first release wrote. */
  uid: string | undefined;
  /** The name of the copy that it uses. */
  copy: string;
  /** The revision that it is restarted for. */
  revision: number;
  /** It is judged only while this is the rollout's attempt. */
  attempt: number;
  /** False if only its restart is left to make: the gate has been removed, or the first release listed it so. */
  gated: boolean;
  /** It was not restarted for this content. It can fail the gate, but its health does not show that the content works. */
  provesNothing?: boolean;
  /** It is not restarted: the kubelet brings the content to its volume. `restartedAt` is then when the copy was written. */
  reloads?: boolean | undefined;
  /** The hash of the mark that it had before our restart. If that comes back, the restart was undone. */
  formerMark?: string;
};

export type WorkloadStep =
  /** Its batch has begun, and the write of its copy is not yet known to have landed. */
  | { step: 'AwaitingCopy' }
  | { step: 'AwaitingRestart' }
  /** Its timeout runs from `restartedAt`. */
  | { step: 'RollingOut'; restartedAt: number }
  | RolledOut;

export interface RolledOut {
  step: 'RolledOut';
  restartedAt: number;
  /** So many were available when it got here, and since `unhealthySince` it has had too few. */
  replicas: number;
  unhealthySince: number | undefined;
  /** Set until it has been healthy for the bake time. */
  bake?: { from: number; noDataSince?: number | undefined } | undefined;
}

export interface Rollout {
  stage: Stage;
  /** Rises with each new content, each retry of a failed revision, and each change of targets between rollouts. */
  attempt: number;
  startedAt: number;

  revision: number;
  fingerprint: string;
  previous?: PreviousRevision | undefined;
  /** The last revision that completed. */
  stableRevision?: number;
  stableFingerprint?: string;
  /** The highest number given out. It is above `revision` while an earlier one is pinned. */
  latestRevision: number;
  history: readonly StoredRevision[];
  /** Whether there may be a Secret of retained certificates. */
  storesCertificates?: boolean | undefined;
  revocation?: Revocation | undefined;
  /** Identifies the key that the fingerprints were made with. */
  keyId?: string;
  reachHash: string;
  strategyHash: string;

  /** The wave of the latest batch. */
  wave?: string;
  lastBatchAt?: number;
  intervalFrom?: number;
  pauseFrom?: number;
  /** The position of the last namespace that got its first copy, while others still wait for theirs. */
  lastDelivered?: string;
  /** The waves for which this revision has been approved. The annotation holds only the latest. */
  approvedWaves: readonly string[];

  watched: readonly WatchedWorkload[];
  /** One for each namespace that has failed in this attempt, within `maxFailedNamespaces`. */
  tolerated: readonly FailedWorkload[];
  restartNeeded: readonly RestartNeeded[];
  /** Whether a workload that is no longer watched has passed in this attempt. */
  hasPassed: boolean;
  /** Whether workloads may have been restarted without a gate since the stable revision. */
  ranUngated: boolean;
  /** Under `onUnselected`: whether copies are left that a change of the spec has dropped. */
  isDropping?: boolean;
}

export function gateFailureOf({ stage }: Rollout): FailedStage | undefined {
  return 'cause' in stage ? stage : undefined;
}

export function isUnderWay(rollout: Rollout): boolean {
  return rollout.stage.name !== 'Complete' && !gateFailureOf(rollout);
}

export function settlingOf({ stage }: Rollout): Settling | undefined {
  return stage.name === 'Starting' ? stage.settling : undefined;
}

/**
 * Whether the revision has yet to get past all that may hold it back, so that whatever cannot wait gets the stable one.
 * That stays so after it has failed.
 */
export function isUnproven(rollout: Rollout, intent: Intent): boolean {
  return (
    (holdsRevisionsBack(intent) || settlingOf(rollout) !== undefined) && rollout.revision !== rollout.stableRevision
  );
}

/** Whether the content is that of the stable revision, as when a source is put back after a failure. */
export function hasStableContent({ fingerprint, stableFingerprint }: Rollout): boolean {
  return fingerprint === stableFingerprint;
}

/** Whether the content has been stable before: it is the stable one, or a completed revision that `rollout undo` has pinned. */
export function wasStable(rollout: Rollout, { pinnedRevision }: Intent): boolean {
  return (
    hasStableContent(rollout) ||
    rollout.history.some(({ revision, completed }) => completed && revision === pinnedRevision)
  );
}

/** Whether a gate is judging the revision now. */
export function isOnTrial(rollout: Rollout, intent: Intent): boolean {
  return intent.strategy.gate !== undefined && isUnderWay(rollout) && isUnproven(rollout, intent);
}

export function isJudgedNow({ gated, step, attempt }: WatchedWorkload, rollout: Rollout): boolean {
  return gated && step !== 'AwaitingCopy' && attempt === rollout.attempt;
}

/** The workloads whose health decides this attempt. */
export function workloadsOnTrial(rollout: Rollout): WatchedWorkload[] {
  return rollout.watched.filter((each) => isJudgedNow(each, rollout));
}

/** Those of this attempt's batch whose copy is still to be written. */
export function workloadsAwaitingCopy({ watched, attempt }: Rollout): WatchedWorkload[] {
  return watched.filter((each) => each.step === 'AwaitingCopy' && each.attempt === attempt);
}

/** Whether its batch need no longer wait for it, unless it turns unhealthy. */
export function isVerified(watched: WatchedWorkload): boolean {
  return watched.step === 'RolledOut' && !watched.bake;
}

/** Whether pods that start now would count for its trial. Those that crash in the bake time start again, and read anew. */
export function mayStartPods(watched: WatchedWorkload): boolean {
  return (
    watched.step === 'RollingOut' || (watched.step === 'RolledOut' && !watched.reloads && watched.bake !== undefined)
  );
}

export function isPassing(watched: WatchedWorkload): boolean {
  return watched.step === 'RolledOut' && !watched.bake && watched.unhealthySince === undefined;
}

/** Whether this workload shows that the content works. */
export function isEvidence(watched: WatchedWorkload): boolean {
  return isPassing(watched) && !watched.provesNothing;
}

export function hasEvidence(rollout: Rollout): boolean {
  return rollout.hasPassed || workloadsOnTrial(rollout).some(isEvidence);
}

/** Whether a gate is judging content that no workload has passed on, in this attempt or as the stable revision. */
export function needsEvidence(rollout: Rollout, intent: Intent): boolean {
  return isOnTrial(rollout, intent) && !hasStableContent(rollout) && !hasEvidence(rollout);
}

export function entryFor(
  { key, uid }: { key: string; uid: string },
  { watched }: Rollout,
): WatchedWorkload | undefined {
  return watched.find(
    (each) => each.key === key && each.gated && each.step !== 'AwaitingCopy' && (each.uid ?? uid) === uid,
  );
}
