// When a rollout begins: on new content, on new targets, and on a new strategy after a failure.

import type { Steering } from '../../shared/api/approval.ts';
import { concernsWorkloads, type Intent } from '../../shared/api/intent.ts';
import { timestamp } from '../../shared/time.ts';
import type { SpecHashes } from '../hashes.ts';
import { gateFailureOf, isUnderWay, type Rollout, type Settling, settlingOf } from './state.ts';

/** Sorts before every namespace. */
const NONE_DELIVERED = '';

/** The interval runs on, so that frequent changes cannot make batches come faster. All else starts over. */
function nextAttempt(rollout: Rollout, now: number, settling?: Settling): Rollout {
  return {
    ...rollout,
    stage: { name: 'Starting', settling },
    attempt: rollout.attempt + 1,
    startedAt: now,
    wave: undefined,
    pauseFrom: undefined,
    tolerated: [],
    hasPassed: false,
  };
}

/** A pinned revision does not change, so there is nothing to wait for. */
function settlingFrom(now: number, { strategy, pinnedRevision }: Intent, before?: Settling): Settling | undefined {
  if (strategy.settleSeconds === 0 || pinnedRevision !== undefined) return undefined;
  return { firstChangeAt: before?.firstChangeAt ?? now, lastChangeAt: now };
}

function withContent(rollout: Rollout, { pinnedRevision }: Intent, fingerprint: string): Rollout {
  const revision = pinnedRevision ?? (settlingOf(rollout) ? rollout.revision : rollout.latestRevision + 1);
  // A pinned revision that changes under its own number, through a narrower key filter, is no longer what was proven.
  const isNarrowed = revision === rollout.revision && revision === rollout.stableRevision;
  return {
    ...rollout,
    revision,
    fingerprint,
    previous:
      revision === rollout.revision
        ? rollout.previous
        : { revision: rollout.revision, fingerprint: rollout.fingerprint, time: timestamp(rollout.startedAt) },
    latestRevision: Math.max(revision, rollout.latestRevision),
    approvedWaves: [],
    ...(isNarrowed && { stableRevision: undefined, stableFingerprint: undefined }),
  };
}

/** A gate that is added on the way starts by judging the workloads that the rollout has reached without it. */
function withGateNoted(rollout: Rollout, { strategy }: Intent, hasNewStrategy: boolean): Rollout {
  if (!concernsWorkloads(strategy) || !isUnderWay(rollout)) return rollout;
  if (!strategy.gate) return { ...rollout, ranUngated: true };
  return rollout.ranUngated && hasNewStrategy
    ? { ...rollout, stage: { name: 'Starting', settling: settlingOf(rollout) }, pauseFrom: undefined }
    : rollout;
}

/** Takes in the spec and the wanted content. `fingerprint` is unset while there is nothing to serve. */
export function begin(
  previous: Rollout | undefined,
  intent: Intent,
  hashes: SpecHashes,
  fingerprint: string | undefined,
  now: number,
  { highestNamed, revoked }: Omit<Steering, 'approval'> = { highestNamed: 0, revoked: undefined },
): Rollout | undefined {
  if (!previous) {
    if (fingerprint === undefined) return undefined;
    return {
      ...hashes,
      stage: { name: 'Starting', settling: settlingFrom(now, intent) },
      attempt: 1,
      startedAt: now,
      revision: highestNamed + 1,
      latestRevision: highestNamed + 1,
      // The annotation is from before this CR, as in a restore, and sets nothing off.
      revocation: revoked === undefined ? undefined : { revision: revoked, upTo: 0 },
      fingerprint,
      history: [],
      lastDelivered: NONE_DELIVERED,
      approvedWaves: [],
      watched: [],
      tolerated: [],
      restartNeeded: [],
      hasPassed: false,
      ranUngated: false,
    };
  }

  const isRepinned = (intent.pinnedRevision ?? previous.revision) !== previous.revision;
  const hasNewTargets = hashes.reachHash !== previous.reachHash;
  const hasNewStrategy = hashes.strategyHash !== previous.strategyHash;
  let rollout = previous;
  if (fingerprint !== undefined && (fingerprint !== previous.fingerprint || isRepinned)) {
    rollout = nextAttempt(
      withContent(previous, intent, fingerprint),
      now,
      settlingFrom(now, intent, settlingOf(previous)),
    );
  } else if (gateFailureOf(previous) && hasNewStrategy) {
    rollout = nextAttempt(previous, now);
  } else if (hasNewTargets && previous.stage.name === 'Complete') {
    // The revision is the same, so the namespaces that failed on it still do.
    rollout = { ...nextAttempt(previous, now), tolerated: previous.tolerated };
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
