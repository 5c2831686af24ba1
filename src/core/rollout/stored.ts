// A rollout's state as `status.rollout` holds it. This is a stored format, and the first release wrote a subset of it.
import type { Phase, RestartStatus, RolloutStatus } from '../../shared/api/status.ts';
import type { Wait } from '../checks/check.ts';
import {
  EARLIER_ATTEMPT,
  gateFailureOf,
  type Rollout,
  type Stage,
  settlingOf,
  type WatchedWorkload,
  type WorkloadStep,
} from './state.ts';

/** A wait that began in the future, by an edit or another node's clock, would not end in time. */
function timeBy(now: number, text: string | undefined): number | undefined {
  return text === undefined ? undefined : Math.min(Date.parse(text) || now, now);
}

function stageIn({ phase, failedWorkload, failure = '', progress }: RolloutStatus, now: number): Stage {
  if (failedWorkload !== undefined) {
    const name = !progress.rollback ? 'Halted' : phase === 'RolledBack' ? 'RolledBack' : 'RollingBack';
    return { name, workload: failedWorkload, cause: failure };
  }
  if (phase === 'Complete') return { name: 'Complete' };
  // The first release stored no step. Starting finds the workloads to watch, and writes nothing.
  const name = progress.step ?? 'Starting';
  const [firstChangeAt, lastChangeAt = now] = [progress.settleFrom, progress.changeTime].map((text) =>
    timeBy(now, text),
  );
  if (name === 'Starting' && firstChangeAt !== undefined) return { name, settling: { firstChangeAt, lastChangeAt } };
  return name === 'Applying' ? { name, deliveredBefore: progress.deliveredBefore } : { name };
}

export function readRollout(status: RolloutStatus | undefined, now: number): Rollout | undefined {
  if (!status) return undefined;
  const { revision, stableRevision, wave, history = [], restarts = [], progress } = status;
  const { attempt = 1 } = progress;
  const timeOf = (text: string | undefined): number | undefined => timeBy(now, text);
  const stepIn = ({
    awaitsCopy,
    restartTime,
    availableReplicas: replicas,
    unhealthySince,
    bakeFrom,
    noDataSince,
  }: RestartStatus): WorkloadStep => {
    const restartedAt = timeOf(restartTime);
    if (restartedAt === undefined) return { step: awaitsCopy ? 'AwaitingCopy' : 'AwaitingRestart' };
    if (replicas === undefined) return { step: 'RollingOut', restartedAt };
    const from = timeOf(bakeFrom);
    const bake = from === undefined ? undefined : { from, noDataSince: timeOf(noDataSince) };
    return { step: 'RolledOut', restartedAt, replicas, unhealthySince: timeOf(unhealthySince), bake };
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
    reloads: restart.reloads,
    formerMark: restart.formerMark,
  });
  return {
    stage: stageIn(status, now),
    attempt,
    startedAt: timeOf(progress.startTime) ?? now,
    revision,
    fingerprint: progress.fingerprint,
    stableRevision,
    stableFingerprint: progress.stableFingerprint,
    previous: progress.previous,
    latestRevision: progress.latestRevision,
    history,
    revocation: status.revocation,
    storesCertificates: progress.storesCertificates,
    keyId: progress.keyId,
    reachHash: progress.reach,
    strategyHash: progress.strategy,
    wave,
    lastBatchAt: timeOf(status.lastBatchTime),
    intervalFrom: timeOf(progress.paceFrom),
    // The first release left this time standing from one revision to the next, and took it to count only beside a wave.
    pauseFrom: progress.attempt === undefined && wave === undefined ? undefined : timeOf(progress.pauseFrom),
    lastDelivered: progress.frontier,
    approvedWaves: progress.approvedWaves ?? [],
    watched: restarts.map(watchedOf),
    tolerated: status.tolerated ?? [],
    restartNeeded: status.restartNeeded ?? [],
    hasPassed: progress.hasPassed ?? false,
    ranUngated: progress.ranUngated ?? false,
    ...(progress.isDropping && { isDropping: true }),
  };
}

function textOf(time: number | undefined): string | undefined {
  return time === undefined ? undefined : new Date(time).toISOString();
}

function restartOf(watched: WatchedWorkload): RestartStatus {
  const { key, uid, copy, revision, attempt, gated, provesNothing, reloads, formerMark } = watched;
  const restart = { workload: key, uid, copy, revision, attempt, gated, provesNothing, reloads, formerMark };
  switch (watched.step) {
    case 'AwaitingCopy':
      return { ...restart, awaitsCopy: true };
    case 'AwaitingRestart':
      return restart;
    case 'RollingOut':
      return { ...restart, restartTime: textOf(watched.restartedAt) };
    case 'RolledOut': {
      const { restartedAt, replicas, unhealthySince, bake } = watched;
      return {
        ...restart,
        restartTime: textOf(restartedAt),
        availableReplicas: replicas,
        unhealthySince: textOf(unhealthySince),
        bakeFrom: textOf(bake?.from),
        noDataSince: textOf(bake?.noDataSince),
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

function orNothing<Item>(items: readonly Item[]): Item[] | undefined {
  return items.length > 0 ? [...items] : undefined;
}

export function writeRollout(rollout: Rollout, isSuspended: boolean, wait?: Wait): RolloutStatus {
  const { stage, history, watched } = rollout;
  const pause = wait?.pauses ? wait : undefined;
  const [phase, step] = phaseAndStep(stage, isSuspended || pause !== undefined);
  const failure = gateFailureOf(rollout);
  return {
    phase,
    revision: rollout.revision,
    stableRevision: rollout.stableRevision,
    wave: rollout.wave,
    lastBatchTime: textOf(rollout.lastBatchAt),
    nextBatchTime: textOf(pause?.until),
    awaitedWave: pause?.awaitedWave,
    failedWorkload: failure?.workload,
    failure: failure?.cause,
    revocation: rollout.revocation,
    tolerated: orNothing(rollout.tolerated),
    restartNeeded: orNothing(rollout.restartNeeded),
    history: orNothing(history),
    restarts: orNothing(watched.map(restartOf)),
    progress: {
      step,
      attempt: rollout.attempt,
      startTime: new Date(rollout.startedAt).toISOString(),
      previous: rollout.previous,
      latestRevision: rollout.latestRevision,
      fingerprint: rollout.fingerprint,
      stableFingerprint: rollout.stableFingerprint,
      storesCertificates: rollout.storesCertificates || undefined,
      keyId: rollout.keyId,
      reach: rollout.reachHash,
      strategy: rollout.strategyHash,
      paceFrom: textOf(rollout.intervalFrom),
      pauseFrom: textOf(rollout.pauseFrom),
      rollback: failure && failure.name !== 'Halted',
      frontier: rollout.lastDelivered,
      deliveredBefore: stage.name === 'Applying' ? stage.deliveredBefore : undefined,
      settleFrom: textOf(settlingOf(rollout)?.firstChangeAt),
      changeTime: textOf(settlingOf(rollout)?.lastChangeAt),
      approvedWaves: orNothing(rollout.approvedWaves),
      hasPassed: rollout.hasPassed || undefined,
      ranUngated: rollout.ranUngated || undefined,
      isDropping: rollout.isDropping || undefined,
    },
  };
}
