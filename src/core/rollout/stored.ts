// A rollout's state as `status.rollout` holds it. This is a stored format, and the first release wrote a subset of it.
import type { Phase, RestartStatus, RolloutStatus } from '../../shared/api/status.ts';
import {
  EARLIER_ATTEMPT,
  gateFailureOf,
  type Rollout,
  type Stage,
  type WatchedWorkload,
  type WorkloadStep,
} from './state.ts';

function stageIn({ phase, failedWorkload, failure = '', progress }: RolloutStatus): Stage {
  if (failedWorkload !== undefined) {
    const name = !progress.rollback ? 'Halted' : phase === 'RolledBack' ? 'RolledBack' : 'RollingBack';
    return { name, workload: failedWorkload, cause: failure };
  }
  if (phase === 'Complete') return { name: 'Complete' };
  // The first release stored no step. Starting finds the workloads to watch, and writes nothing.
  const name = progress.step ?? 'Starting';
  return name === 'Applying' ? { name, deliveredBefore: progress.deliveredBefore } : { name };
}

export function readRollout(status: RolloutStatus | undefined, now: number): Rollout | undefined {
  if (!status) return undefined;
  const { revision, stableRevision, wave, history = [], restarts = [], progress } = status;
  const { attempt = 1 } = progress;
  // A wait that began in the future, by an edit or another node's clock, would not end in time.
  const timeOf = (text: string | undefined): number | undefined =>
    text === undefined ? undefined : Math.min(Date.parse(text) || now, now);
  const stepIn = ({
    awaitsCopy,
    restartTime,
    availableReplicas: replicas,
    unhealthySince,
  }: RestartStatus): WorkloadStep => {
    const restartedAt = timeOf(restartTime);
    if (restartedAt === undefined) return { step: awaitsCopy ? 'AwaitingCopy' : 'AwaitingRestart' };
    if (replicas === undefined) return { step: 'RollingOut', restartedAt };
    return { step: 'RolledOut', restartedAt, replicas, unhealthySince: timeOf(unhealthySince) };
  };
  const watchedOf = (restart: RestartStatus): WatchedWorkload => ({
    key: restart.workload,
    uid: restart.uid,
    copy: restart.copy,
    revision: restart.revision,
    attempt: restart.attempt ?? (restart.revision === revision ? attempt : EARLIER_ATTEMPT),
    gated: restart.gated,
    ...stepIn(restart),
    provesNothing: restart.provesNothing,
    formerMark: restart.formerMark,
  });
  return {
    stage: stageIn(status),
    attempt,
    startedAt: timeOf(progress.startTime) ?? now,
    revision,
    fingerprint: progress.fingerprint,
    stableRevision,
    stableFingerprint: progress.stableFingerprint,
    latestRevision: progress.latestRevision,
    history,
    keyId: progress.keyId,
    reachHash: progress.reach,
    strategyHash: progress.strategy,
    wave,
    lastBatchAt: timeOf(status.lastBatchTime),
    intervalFrom: timeOf(progress.paceFrom),
    // The first release left this time standing from one revision to the next, and took it to count only beside a wave.
    pauseFrom: progress.attempt === undefined && wave === undefined ? undefined : timeOf(progress.pauseFrom),
    lastDelivered: progress.frontier,
    watched: restarts.map(watchedOf),
    hasPassed: progress.hasPassed ?? false,
    ranUngated: progress.ranUngated ?? false,
  };
}

function textOf(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

function restartOf(watched: WatchedWorkload): RestartStatus {
  const { key, uid, copy, revision, attempt, gated, provesNothing, formerMark } = watched;
  const restart = { workload: key, uid, copy, revision, attempt, gated, provesNothing, formerMark };
  switch (watched.step) {
    case 'AwaitingCopy':
      return { ...restart, awaitsCopy: true };
    case 'AwaitingRestart':
      return restart;
    case 'RollingOut':
      return { ...restart, restartTime: textOf(watched.restartedAt) };
    case 'RolledOut': {
      const { restartedAt, replicas, unhealthySince } = watched;
      return {
        ...restart,
        restartTime: textOf(restartedAt),
        availableReplicas: replicas,
        unhealthySince: textOf(unhealthySince),
      };
    }
  }
}

function phaseAndStep({ name }: Stage, isPaused: boolean): [Phase, RolloutStatus['progress']['step']?] {
  switch (name) {
    case 'Starting':
    case 'Waiting':
    case 'Applying':
    case 'Verifying':
      return [isPaused ? 'Paused' : 'Progressing', name];
    case 'RollingBack':
      return ['Progressing'];
    case 'Complete':
    case 'RolledBack':
    case 'Halted':
      return [name];
  }
}

export function writeRollout(rollout: Rollout, isPaused: boolean): RolloutStatus {
  const { stage, history, watched } = rollout;
  const [phase, step] = phaseAndStep(stage, isPaused);
  const failure = gateFailureOf(rollout);
  return {
    phase,
    revision: rollout.revision,
    stableRevision: rollout.stableRevision,
    wave: rollout.wave,
    lastBatchTime: textOf(rollout.lastBatchAt),
    failedWorkload: failure?.workload,
    failure: failure?.cause,
    history: history.length > 0 ? [...history] : undefined,
    restarts: watched.length > 0 ? watched.map(restartOf) : undefined,
    progress: {
      step,
      attempt: rollout.attempt,
      startTime: new Date(rollout.startedAt).toISOString(),
      latestRevision: rollout.latestRevision,
      fingerprint: rollout.fingerprint,
      stableFingerprint: rollout.stableFingerprint,
      keyId: rollout.keyId,
      reach: rollout.reachHash,
      strategy: rollout.strategyHash,
      paceFrom: textOf(rollout.intervalFrom),
      pauseFrom: textOf(rollout.pauseFrom),
      rollback: failure && failure.name !== 'Halted',
      frontier: rollout.lastDelivered,
      deliveredBefore: stage.name === 'Applying' ? stage.deliveredBefore : undefined,
      hasPassed: rollout.hasPassed || undefined,
      ranUngated: rollout.ranUngated || undefined,
    },
  };
}
