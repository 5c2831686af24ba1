// One step of a rollout: a pure function of its stored state, the observations and the time.

import { type Change, isRemoval, isUnread, type Place, type Write } from '../../core/plan/verdict.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Phase, Rollout } from '../../shared/api/status.ts';
import { NEVER } from '../../shared/time.ts';
import type { Batch } from './batches.ts';
import type { Facts } from './facts.ts';
import { applyGate, hasLostSight, watchedRestarts } from './gate.ts';
import { pace } from './pace.ts';
import { isOwed } from './restart-list.ts';
import { hasFailed, isOnTrial } from './standing.ts';
import { type Triage, triage } from './triage.ts';

export interface Step {
  rollout: Rollout | undefined;
  urgent: Change[];
  fallbacks: Write[];
  batches: Batch[];
  /** When time alone makes something due. */
  wakeAt: number;
}

/** Workloads are read, not watched, so that unrelated ones cost no memory. About 50 reads a second at most. */
const pollMs = (workloads: number): number => Math.max(500, workloads * 20);
/** After this many attempts, a target no longer keeps its rollout open. */
const ENOUGH_ATTEMPTS = 2;

/**
 * Targets that keep failing do not hold a rollout open, provided that they fit one batch: once it is complete
 * nothing waits, and more of them would all be written at once when they recover.
 */
function isComplete(rollout: Rollout, { fallbacks, paced }: Triage, facts: Facts): boolean {
  const { plan, failures, intent } = facts;
  if (!facts.supplied || facts.hindered) return false;
  if (watchedRestarts(rollout, facts).length > 0 || hasLostSight(rollout, facts)) return false;
  const unread = [...plan.targets.filter(isUnread), ...plan.leftovers.filter(isUnread)];
  const left = [...paced, ...fallbacks, ...unread].map(({ place }) => place);
  if (left.length === 0) return true;
  return (
    left.every(({ key }) => (failures.get(key)?.attempts ?? 0) >= ENOUGH_ATTEMPTS) &&
    new Set(left.map(({ namespace }) => namespace)).size <= intent.strategy.batchSize &&
    (!isOnTrial(rollout, facts) || plan.targets.some(({ action }) => action === 'none'))
  );
}

/** A return to stable content completes without a trial, so the workloads that a failure left unproven stay listed. */
function completed(rollout: Rollout, { strategy }: Intent): Rollout {
  const { revision, history, restarts } = rollout;
  return {
    ...rollout,
    phase: 'Complete',
    stableRevision: revision,
    history: history?.map((stored) => (stored.revision === revision ? { ...stored, completed: true } : stored)),
    restarts: restarts?.filter(({ restartTime, gated }) => !restartTime || (gated && strategy.gate !== undefined)),
    progress: { ...rollout.progress, frontier: undefined, paceFrom: undefined, pauseFrom: undefined },
  };
}

/** `RolledBack` is said only once it is so, apart from copies and workloads that refuse. */
function phaseAfterFailure(rollout: Rollout, { fallbacks }: Triage, { failures }: Facts): Phase {
  if (!rollout.progress.rollback) return 'Halted';
  const owed = (rollout.restarts ?? [])
    .filter((restart) => isOwed(restart) && restart.revision === rollout.stableRevision)
    .map(({ workload }) => workload);
  const isUndoing = [...fallbacks.map(({ place }) => place.key), ...owed].some((key) => !failures.has(key));
  return isUndoing && rollout.phase !== 'RolledBack' ? 'Progressing' : 'RolledBack';
}

/** Only a withdrawn consent overrides `suspend`. */
export function isAllowedBy({ suspended }: Intent, change: Change): boolean {
  return !suspended || (isRemoval(change) && change.cause === 'ConsentWithdrawn');
}

export function nextStep(stored: Rollout | undefined, facts: Facts): Step {
  const { intent, failures, now } = facts;
  const { suspended } = intent;
  const isDue = ({ place }: { place: Place }): boolean => (failures.get(place.key)?.retryAt ?? 0) <= now;
  const isPermitted = (change: Change): boolean => isDue(change) && isAllowedBy(intent, change);
  if (!stored) {
    return {
      rollout: stored,
      urgent: facts.plan.leftovers.filter(isRemoval).filter(isPermitted),
      fallbacks: [],
      batches: [],
      wakeAt: NEVER,
    };
  }

  const judging = facts.supplied && !suspended;
  let rollout = judging ? applyGate(stored, facts) : stored;
  let work = triage(rollout, facts);
  if (!hasFailed(rollout) && isComplete(rollout, work, facts)) {
    const hadPaced = work.paced.length + work.fallbacks.length > 0;
    rollout = completed(rollout, intent);
    if (hadPaced) work = triage(rollout, facts);
  }
  const atOnce = { urgent: work.urgent.filter(isPermitted), fallbacks: work.fallbacks.filter(isPermitted) };
  const step = (phase: Phase, wakeAt: number, batches: Batch[] = []): Step => ({
    ...atOnce,
    rollout: { ...rollout, phase: hasFailed(rollout) ? phaseAfterFailure(rollout, work, facts) : phase },
    batches,
    wakeAt,
  });

  if (rollout.phase === 'Complete') return step('Complete', NEVER);
  if (suspended) return step('Paused', NEVER);
  const watched = watchedRestarts(rollout, facts).length;
  if (watched > 0) return step('Progressing', judging ? now + pollMs(watched) : NEVER);

  const { batches, dueAt, isBetweenWaves } = pace(facts.hindered ? [] : work.paced.filter(isDue), rollout, facts);
  return step(isBetweenWaves ? 'Paused' : 'Progressing', dueAt, batches);
}

export function hasWork({ urgent, fallbacks, batches }: Step): boolean {
  return urgent.length + fallbacks.length + batches.length > 0;
}
