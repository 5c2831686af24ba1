// Which changes go at once, with which revision, and which wait for a batch.

import { revisionOn } from '../../core/plan/observed.ts';
import { type Change, isRemoval, isUnread, isWrite, type Verdict, type Write } from '../../core/plan/verdict.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { rankOf, waveOf } from './batches.ts';
import type { Facts } from './facts.ts';
import { copyAt, copyOf, isUnproven } from './restart-list.ts';
import { hasFailed, isOnTrial, isUnprovenRevision } from './standing.ts';

export interface Triage {
  /** To make at once. Writes carry the rollout's revision. */
  urgent: Change[];
  /** To make at once, with the stable revision. */
  fallbacks: Write[];
  paced: Change[];
}

/** A copy that is absent, although it is not a first delivery that awaits its turn. */
function isOverdue({ action, place }: Write, { progress }: Rollout, facts: Facts): boolean {
  if (action !== 'create') return false;
  if (progress.frontier === undefined) return true;
  if ((facts.namespaces.get(place.namespace)?.createdAt ?? 0) > Date.parse(progress.startTime)) return true;
  // One that failed in its batch is retried in another, or an outage would end in one great write.
  return !facts.failures.has(place.key) && rankOf(waveOf(facts, place.namespace), place.namespace) <= progress.frontier;
}

/** Where a target goes: at once with this revision or with the stable one, into a batch, or nowhere for now. */
type Lane = 'urgent' | 'stable' | 'paced' | undefined;

/**
 * The copies whose workloads are being tried on this revision. They are kept on it, even if they have been deleted and
 * have lost their stamp, or the gate would judge some other content.
 */
function copiesOnTrial({ revision, restarts = [] }: Rollout): Set<string> {
  return new Set(restarts.filter((restart) => isUnproven(restart) && restart.revision === revision).map(copyOf));
}

function laneOf(write: Write, rollout: Rollout, facts: Facts): Lane {
  if (rollout.phase === 'Complete') return 'urgent';
  const failed = hasFailed(rollout);
  const inTurn = failed ? undefined : 'paced';
  const mayWait = !write.damaged && !isOverdue(write, rollout, facts) && !(failed && write.action === 'create');
  if (mayWait) return inTurn;
  const isProven = !failed && !isOnTrial(rollout, facts);
  if (isProven || revisionOn(write.observed) === rollout.revision) return 'urgent';
  if (facts.againstStable) return 'stable';
  // Before any revision has completed, a copy can only have had one that is on trial.
  return write.damaged && rollout.stableRevision === undefined ? 'urgent' : inTurn;
}

/**
 * A rollback leaves alone the copies that no unproven revision has reached. The stable revision passes today's key
 * filter, so writing it to them could spread the very change that failed.
 */
function needsUndoing({ observed, damaged }: Write, verdict: Verdict, rollout: Rollout): boolean {
  const hasFailedContent = verdict.action === 'none';
  return !observed || damaged || hasFailedContent || isUnprovenRevision(revisionOn(observed), rollout);
}

export function triage(rollout: Rollout, facts: Facts): Triage {
  const { plan, againstStable } = facts;
  const { rollback } = rollout.progress;
  const sorted: Triage = { urgent: [], fallbacks: [], paced: [] };
  const onTrial = copiesOnTrial(rollout);
  const laneFor = (write: Write): Lane =>
    onTrial.size > 0 && onTrial.has(copyAt(write)) ? 'urgent' : laneOf(write, rollout, facts);
  for (const verdict of plan.targets) {
    if (isUnread(verdict) || verdict.place.unreachable) continue;
    const write = isWrite(verdict) ? verdict : undefined;
    const lane = rollback ? 'stable' : write && laneFor(write);
    if (lane === 'stable') {
      const fallback = againstStable?.(verdict.place);
      if (fallback && isWrite(fallback) && (!rollback || needsUndoing(fallback, verdict, rollout)))
        sorted.fallbacks.push(fallback);
    } else if (write && lane) {
      sorted[lane].push(write);
    }
  }

  // After a failure, a namespace keeps its copy under a former name, since its new one is not coming.
  const stillTargets = new Set(hasFailed(rollout) ? plan.targets.map(({ place }) => place.namespace) : []);
  for (const removal of plan.leftovers.filter(isRemoval)) {
    if (removal.cause !== 'TargetDropped' || rollout.phase === 'Complete') sorted.urgent.push(removal);
    else if (!stillTargets.has(removal.place.namespace)) sorted.paced.push(removal);
  }
  return sorted;
}
