// When a rollout begins.

import { identify } from '../../core/identify.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { hasFailed, isUnderWay } from './standing.ts';

/** Workloads that a failure left unproven are judged again, and get the full timeout. */
function afresh(rollout: Rollout, time: string): Rollout {
  const restarts = rollout.restarts?.map((each) =>
    !isUnderWay(rollout) && each.restartTime ? { ...each, restartTime: time } : each,
  );
  const progress = { ...rollout.progress, startTime: time, rollback: undefined };
  return {
    ...rollout,
    phase: 'Progressing',
    wave: undefined,
    failedWorkload: undefined,
    failure: undefined,
    restarts,
    progress,
  };
}

/** It keeps the pace of a rollout under way, so that frequent changes cannot make batches come faster. */
function withContent(previous: Rollout, { pinnedRevision }: Intent, fingerprint: string, time: string): Rollout {
  const { latestRevision } = previous.progress;
  const revision = pinnedRevision ?? latestRevision + 1;
  const progress = { ...previous.progress, fingerprint, latestRevision: Math.max(revision, latestRevision) };
  // A pinned revision that changes under its own number, through a narrower filter, is no longer what was proven.
  const isNarrowed = revision === previous.revision && revision === previous.stableRevision;
  return afresh(
    { ...previous, revision, stableRevision: isNarrowed ? undefined : previous.stableRevision, progress },
    time,
  );
}

/** Takes in the wanted content and the spec. `fingerprint` is unset while there is nothing to serve. */
export function begin(
  previous: Rollout | undefined,
  intent: Intent,
  fingerprint: string | undefined,
  now: number,
): Rollout | undefined {
  const reach = identify([intent.reach, intent.source.kind, intent.source.name, intent.authorization]);
  const strategy = identify(intent.strategy);
  const time = new Date(now).toISOString();
  if (!previous) {
    if (fingerprint === undefined) return undefined;
    const progress = { latestRevision: 1, fingerprint, reach, strategy, startTime: time, frontier: '' };
    return { phase: 'Progressing', revision: 1, progress };
  }

  let rollout = previous;
  const isRepinned = (intent.pinnedRevision ?? previous.revision) !== previous.revision;
  if (fingerprint !== undefined && (fingerprint !== previous.progress.fingerprint || isRepinned)) {
    rollout = withContent(previous, intent, fingerprint, time);
  } else if (hasFailed(previous) && strategy !== previous.progress.strategy) {
    rollout = { ...afresh(previous, time), wave: previous.progress.rollback ? undefined : previous.wave };
  }
  const hasMoved = reach !== previous.progress.reach;
  if (hasMoved && !hasFailed(rollout)) {
    // Under way, the wave stays: a change of targets is no way past its pause.
    rollout = { ...afresh(rollout, time), wave: isUnderWay(rollout) ? rollout.wave : undefined };
  }
  // Copies that go with their source come back as first deliveries, and not as repairs from history.
  const isEmptied = fingerprint === undefined && intent.onSourceMissing === 'delete';
  const frontier = hasMoved || isEmptied ? '' : rollout.progress.frontier;
  return { ...rollout, progress: { ...rollout.progress, reach, strategy, frontier } };
}
