import { revisionOn } from '../../core/plan/observed.ts';
import { isUnread, type Verdict } from '../../core/plan/verdict.ts';
import type { HealthGate } from '../../shared/api/intent.ts';
import type { Restart, Rollout } from '../../shared/api/status.ts';
import type { Facts } from './facts.ts';
import { copyAt, copyOf, isUnproven } from './restart-list.ts';
import { hasFailed, isOnTrial } from './standing.ts';

type Outlook = Pick<Facts, 'intent' | 'plan'>;

function gatedRestarts(rollout: Rollout, outlook: Outlook): Restart[] {
  if (hasFailed(rollout) || !isOnTrial(rollout, outlook)) return [];
  return rollout.restarts?.filter(({ gated }) => gated) ?? [];
}

/**
 * The restarts whose outcome the rollout waits for: those for this revision, and earlier ones whose copy has its
 * content. So neither an edit of another key nor the same value under a new number gets past a canary that we broke.
 */
export function watchedRestarts(rollout: Rollout, outlook: Outlook): Restart[] {
  const unproven = gatedRestarts(rollout, outlook).filter(isUnproven);
  const isCurrent = ({ revision }: Restart): boolean => revision === rollout.revision;
  if (unproven.every(isCurrent)) return unproven;

  // A copy that has the content because it still has the stable revision tries nothing.
  const isTrying = (verdict: Verdict): boolean =>
    verdict.action === 'none' && revisionOn(verdict.observed) !== rollout.stableRevision;
  const trying = new Set(outlook.plan.targets.filter(isTrying).map(copyAt));
  return unproven.filter((restart) => isCurrent(restart) || trying.has(copyOf(restart)));
}

/** A gated workload's copy cannot be read. It may have the revision, so the rollout must neither pass it nor end. */
export function hasLostSight(rollout: Rollout, outlook: Outlook): boolean {
  const gated = gatedRestarts(rollout, outlook);
  if (gated.length === 0) return false;
  const unread = new Set(outlook.plan.targets.filter(isUnread).map(copyAt));
  return gated.some((restart) => unread.has(copyOf(restart)));
}

/** An entry that an attempt takes over bears the time at which that attempt began, or an earlier one. */
function isOfThisAttempt({ restartTime }: Restart, { progress }: Rollout): boolean {
  return restartTime !== undefined && Date.parse(restartTime) > Date.parse(progress.startTime);
}

/** Why a workload fails the gate, if it does. One that could not be read is not known to be unhealthy. */
function whyFailed(
  { workload, restartTime }: Restart,
  rollout: Rollout,
  gate: HealthGate,
  facts: Facts,
): string | undefined {
  const health = restartTime === undefined ? undefined : facts.health.get(workload);
  if (health?.state === 'failed' || health?.state === 'undone') return health.detail;
  const since = Date.parse(restartTime ?? rollout.lastBatchTime ?? rollout.progress.startTime);
  if (facts.now < since + gate.timeoutSeconds * 1000) return undefined;
  if (restartTime === undefined) {
    const refusal = facts.failures.get(workload);
    return refusal && `it could not be restarted: ${refusal.message}`;
  }
  return health?.state === 'rolling' ? `after ${gate.timeoutSeconds} s, ${health.detail}` : undefined;
}

/** An undone restart fails the attempt that made it. A later attempt makes it again. */
function withUndoneOwed(rollout: Rollout, { health }: Facts): Rollout {
  const isOwedAgain = (restart: Restart): boolean =>
    health.get(restart.workload)?.state === 'undone' && !isOfThisAttempt(restart, rollout);
  const restarts = rollout.restarts?.map((each) => (isOwedAgain(each) ? { ...each, restartTime: undefined } : each));
  return { ...rollout, restarts };
}

const MENDED_BY_HAND = 'its copy was held and edited, so its pods may not run this revision';

/** Passes or fails the latest batch, or leaves the rollout as it is while its workloads have time left. */
export function applyGate(stored: Rollout, facts: Facts): Rollout {
  const { gate } = facts.intent.strategy;
  const rollout = withUndoneOwed(stored, facts);
  const watched = new Set(watchedRestarts(rollout, facts));
  if (!gate || watched.size === 0) return stored;

  const edited = new Set(facts.plan.targets.filter((each) => each.action === 'hold' && each.edited).map(copyAt));
  for (const restart of watched) {
    const isMendedByHand = isOfThisAttempt(restart, rollout) && edited.has(copyOf(restart));
    const failure = isMendedByHand ? MENDED_BY_HAND : whyFailed(restart, rollout, gate, facts);
    if (failure === undefined) continue;
    const rollback = gate.onFailure === 'rollback' && facts.againstStable !== undefined;
    const progress = { ...rollout.progress, paceFrom: undefined, pauseFrom: undefined, rollback };
    return { ...rollout, failedWorkload: restart.workload, failure, progress };
  }
  const hasPassed = ({ workload, restartTime }: Restart): boolean =>
    restartTime !== undefined && ['healthy', 'exempt'].includes(facts.health.get(workload)?.state ?? '');
  if (![...watched].every(hasPassed)) return rollout;
  const time = new Date(facts.now).toISOString();
  const restarts = rollout.restarts?.filter((restart) => !watched.has(restart));
  return { ...rollout, restarts, progress: { ...rollout.progress, paceFrom: time, pauseFrom: time } };
}
