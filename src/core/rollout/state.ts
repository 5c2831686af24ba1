// The state of a CR's latest rollout. All times are epoch milliseconds.
import type { Intent } from '../../shared/api/intent.ts';
import type { StoredRevision } from '../../shared/api/status.ts';

/**
 *     Starting ─▶ Waiting ─▶ Applying ─▶ Verifying ─▶ Waiting ... ─▶ Complete
 *                                           ├─▶ RollingBack ─▶ RolledBack
 *                                           └─▶ Halted
 */
export type Stage =
  /** Looks for copies that have the content already. They are judged before any other gets it. */
  | { name: 'Starting' }
  /** Between batches. */
  | { name: 'Waiting' }
  /** A batch is being written, and its workloads restarted. */
  | ApplyingStage
  /** Its workloads are rolling out. */
  | { name: 'Verifying' }
  | { name: 'Complete' }
  | FailedStage;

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

/** A workload that the gate judges, or that an earlier attempt changed and never saw through. */
export interface WatchedWorkload {
  /** `Kind/namespace/name`. */
  key: string;
  /** Unset in a status that the first release wrote. */
  uid: string | undefined;
  /** The name of the copy that it uses. */
  copy: string;
  /** The revision that it is restarted for, or 0 if we did not restart it. */
  revision: number;
  /** It is on trial only while this is the rollout's attempt. */
  attempt: number;
  /** False only for a restart that the first release listed in the status. It is made, and not judged. */
  gated: boolean;
  /** Its batch has begun, and the write of its copy is not yet known to have landed. */
  awaitsCopy?: boolean;
  /** It was not restarted for this content. It can fail the gate, but its health does not show that the content works. */
  asIs?: boolean;
  /** The hash of the mark that it had before our restart. If that comes back, the restart was undone. */
  formerMark?: string;
  /** When its timeout began. Unset until it is restarted. */
  restartedAt?: number;
  /** How many replicas were available when it was rolled out. Unset before then. */
  replicas?: number;
  /** Since when it has had too few, after it was rolled out. */
  unhealthySince?: number;
}

export interface Rollout {
  stage: Stage;
  /** Rises with each new content, each retry of a failed revision, and each change of targets between rollouts. */
  attempt: number;
  startedAt: number;

  revision: number;
  fingerprint: string;
  /** The last revision that completed. */
  stableRevision?: number;
  stableFingerprint?: string;
  /** The highest number given out. It is above `revision` while an earlier one is pinned. */
  latestRevision: number;
  history: readonly StoredRevision[];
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

  watched: readonly WatchedWorkload[];
  /** Whether a workload that is no longer watched has passed in this attempt. */
  hasPassed: boolean;
}

export function failureOf({ stage }: Rollout): FailedStage | undefined {
  return 'cause' in stage ? stage : undefined;
}

export function isUnderWay(rollout: Rollout): boolean {
  return rollout.stage.name !== 'Complete' && !failureOf(rollout);
}

/** Whether the revision has yet to prove itself to a health gate. That stays so after it has failed. */
export function isUnproven({ revision, stableRevision }: Rollout, { strategy }: Intent): boolean {
  return strategy.gate !== undefined && revision !== stableRevision;
}

/** Whether the content is that of the stable revision, as when a source is put back after a failure. */
export function hasStableContent({ fingerprint, stableFingerprint }: Rollout): boolean {
  return fingerprint === stableFingerprint;
}

/** Whether a gate is judging the revision now. */
export function isOnTrial(rollout: Rollout, intent: Intent): boolean {
  return isUnderWay(rollout) && isUnproven(rollout, intent);
}

/** The workloads whose health decides this attempt. */
export function workloadsOnTrial(rollout: Rollout): WatchedWorkload[] {
  return rollout.watched.filter((each) => each.gated && !each.awaitsCopy && each.attempt === rollout.attempt);
}

/** Whether it was rolled out, and has not been short of replicas since the last look. */
export function isPassing({ replicas, unhealthySince }: WatchedWorkload): boolean {
  return replicas !== undefined && unhealthySince === undefined;
}

/** Whether this workload shows that the content works. */
export function isEvidence(watched: WatchedWorkload): boolean {
  return isPassing(watched) && !watched.asIs;
}

export function hasEvidence(rollout: Rollout): boolean {
  return rollout.hasPassed || workloadsOnTrial(rollout).some(isEvidence);
}
