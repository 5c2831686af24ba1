// When a rollout begins: on new content, on new targets, and on a new strategy after a failure.
import type { Intent } from '../../shared/api/intent.ts';
import type { SpecHashes } from '../hashes.ts';
import { gateFailureOf, isUnderWay, type Rollout } from './state.ts';

/** Sorts before every namespace. */
const NONE_DELIVERED = '';

/** The interval runs on, so that frequent changes cannot make batches come faster. All else starts over. */
function nextAttempt(rollout: Rollout, now: number): Rollout {
  return {
    ...rollout,
    stage: { name: 'Starting' },
    attempt: rollout.attempt + 1,
    startedAt: now,
    wave: undefined,
    pauseFrom: undefined,
    hasPassed: false,
  };
}

function withContent(rollout: Rollout, { pinnedRevision }: Intent, fingerprint: string): Rollout {
  const revision = pinnedRevision ?? rollout.latestRevision + 1;
  // A pinned revision that changes under its own number, through a narrower key filter, is no longer what was proven.
  const isNarrowed = revision === rollout.revision && revision === rollout.stableRevision;
  return {
    ...rollout,
    revision,
    fingerprint,
    latestRevision: Math.max(revision, rollout.latestRevision),
    ...(isNarrowed && { stableRevision: undefined, stableFingerprint: undefined }),
  };
}

/** A gate that is added on the way starts by judging the workloads that the rollout has reached without it. */
function withGateNoted(rollout: Rollout, { strategy }: Intent, hasNewStrategy: boolean): Rollout {
  if (!strategy.restartWorkloads || !isUnderWay(rollout)) return rollout;
  if (!strategy.gate) return { ...rollout, ranUngated: true };
  return rollout.ranUngated && hasNewStrategy
    ? { ...rollout, stage: { name: 'Starting' }, pauseFrom: undefined }
    : rollout;
}

/** Takes in the spec and the wanted content. `fingerprint` is unset while there is nothing to serve. */
export function begin(
  previous: Rollout | undefined,
  intent: Intent,
  hashes: SpecHashes,
  fingerprint: string | undefined,
  now: number,
): Rollout | undefined {
  if (!previous) {
    if (fingerprint === undefined) return undefined;
    return {
      ...hashes,
      stage: { name: 'Starting' },
      attempt: 1,
      startedAt: now,
      revision: 1,
      latestRevision: 1,
      fingerprint,
      history: [],
      lastDelivered: NONE_DELIVERED,
      watched: [],
      hasPassed: false,
      ranUngated: false,
    };
  }

  const isRepinned = (intent.pinnedRevision ?? previous.revision) !== previous.revision;
  const hasNewTargets = hashes.reachHash !== previous.reachHash;
  const hasNewStrategy = hashes.strategyHash !== previous.strategyHash;
  let rollout = previous;
  if (fingerprint !== undefined && (fingerprint !== previous.fingerprint || isRepinned)) {
    rollout = nextAttempt(withContent(previous, intent, fingerprint), now);
  } else if (gateFailureOf(previous) ? hasNewStrategy : hasNewTargets && !isUnderWay(previous)) {
    rollout = nextAttempt(previous, now);
  } else if (hasNewTargets && isUnderWay(previous)) {
    // The attempt goes on, so that a change of targets is no way past a trial or a pause.
    rollout = { ...previous, startedAt: now };
  }

  // An absent copy before `lastDelivered` is taken for lost, and made at once. That would be wrong after the waves have
  // put the namespaces in another order, and for copies that we delete with their source.
  const startsOver =
    hasNewTargets ||
    (hasNewStrategy && previous.lastDelivered !== undefined) ||
    (fingerprint === undefined && intent.onSourceMissing === 'delete');
  return {
    ...withGateNoted(rollout, intent, hasNewStrategy),
    ...hashes,
    lastDelivered: startsOver ? NONE_DELIVERED : rollout.lastDelivered,
  };
}
