import type { SourceContent } from '../../core/plan/source.ts';
import { type Explanation, isRemoval, type Plan } from '../../core/plan/verdict.ts';
import { counted, listSome, quote } from '../../shared/api/names.ts';
import type { Condition, Rollout } from '../../shared/api/status.ts';
import { watchedRestarts } from '../rollout/gate.ts';
import { hasFailed, isUnderWay } from '../rollout/standing.ts';
import type { Circumstances, Finding } from './findings.ts';

export type Judgement = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

export interface Evidence extends Circumstances {
  supply: SourceContent;
  plan: Plan;
  /** Trouble that holds nothing up. */
  mishap?: Explanation | undefined;
}

function judgement(type: string, holds: boolean | undefined, { reason, message }: Explanation): Judgement {
  return { type, status: holds === undefined ? 'Unknown' : holds ? 'True' : 'False', reason, message };
}

function firstFailure(findings: readonly Finding[]): Explanation | undefined {
  const failed = findings.filter(({ severity }) => severity === 'failed');
  const [first] = failed;
  const others = failed.length > 1 ? ` (and ${failed.length - 1} more; see status.outOfSync)` : '';
  return (
    first && {
      reason: first.reason,
      message: `${first.place.namespace}/${first.place.name}: ${first.message}${others}`,
    }
  );
}

const NEXT_STEP = 'fix the source, or change spec.strategy to try it again';

function gateFailure(rollout: Rollout | undefined): Explanation | undefined {
  if (!rollout || !hasFailed(rollout)) return undefined;
  const cause = `revision ${rollout.revision} failed the health gate at ${rollout.failedWorkload}: ${rollout.failure}`;
  if (!rollout.progress.rollback)
    return { reason: 'Halted', message: `${cause}. The rollout has stopped; ${NEXT_STEP}` };
  return rollout.phase === 'RolledBack'
    ? {
        reason: 'RolledBack',
        message: `${cause}. The copies are back on revision ${rollout.stableRevision}; ${NEXT_STEP}`,
      }
    : { reason: 'RollingBack', message: `${cause}. The copies are returning to revision ${rollout.stableRevision}` };
}

function restartFailure({ rollout, failures }: Evidence): Explanation | undefined {
  for (const { workload } of rollout?.restarts ?? []) {
    const failure = failures.get(workload);
    if (failure) return { reason: 'WorkloadUnreachable', message: `${workload}: ${failure.message}` };
  }
  return undefined;
}

function missingKeys({ payload }: SourceContent): Explanation | undefined {
  const keys = payload?.missingKeys ?? [];
  return keys.length === 0
    ? undefined
    : { reason: 'KeyNotFound', message: `the source has no key ${listSome(keys.map(quote), 10)}; the rest is copied` };
}

/** What is under way, if anything. */
function activity({ intent, rollout, plan, failures }: Evidence, targets: readonly Finding[]): Explanation | undefined {
  if (!intent || !rollout) return undefined;
  if (hasFailed(rollout)) return rollout.phase === 'Progressing' ? gateFailure(rollout) : undefined;
  const pending = targets.filter(({ severity }) => severity === 'pending').length;
  const removals = plan.leftovers.filter((each) => isRemoval(each) && !failures.has(each.place.key)).length;
  const watched = watchedRestarts(rollout, { intent, plan }).length;
  const left = `${counted(pending, 'copy', 'copies')} to write${removals > 0 ? ` and ${removals} to remove` : ''}`;
  const revision = `revision ${rollout.revision}`;
  if (watched > 0)
    return {
      reason: 'AwaitingWorkloads',
      message: `${revision} waits for ${counted(watched, 'restarted workload')}, with ${left}`,
    };
  if (pending + removals === 0) return undefined;
  if (rollout.phase === 'Paused')
    return { reason: 'PausedBetweenWaves', message: `${revision} pauses after wave ${rollout.wave}, with ${left}` };
  return { reason: 'PendingRollout', message: `${revision} has ${left}` };
}

function allIsWell({ plan }: Evidence, targets: readonly Finding[]): Explanation {
  const total = plan.targets.length;
  if (total === 0) return { reason: 'NoTargets', message: 'no namespace is a target now' };
  const excused = targets.length > 0 ? `; ${targets.length} held or skipped, see status.outOfSync` : '';
  return {
    reason: 'Synced',
    message: `${total - targets.length} of ${counted(total, 'copy', 'copies')} in sync${excused}`,
  };
}

/** All four conditions, derived in this one place. The findings come in listing order. */
export function judgeConditions(
  evidence: Evidence,
  targets: readonly Finding[],
  leftovers: readonly Finding[],
): Judgement[] {
  const { intent, supply, rollout, hindrance } = evidence;
  const suspension = intent?.suspended
    ? { reason: 'Suspended', message: 'spec.suspend is set, so no copy is written' }
    : undefined;
  const blocker = supply.obstacle ?? gateFailure(rollout) ?? hindrance;
  const fault = blocker ?? firstFailure(targets);
  const busy = activity(evidence, targets);
  const isGated = intent?.strategy.gate !== undefined && rollout !== undefined && isUnderWay(rollout);
  const isBehind = targets.some(({ severity }) => severity === 'pending') || (isGated && busy !== undefined);
  const notReady = fault ?? (isBehind ? (suspension ?? busy) : undefined);
  const degraded =
    fault ?? firstFailure(leftovers) ?? restartFailure(evidence) ?? evidence.mishap ?? missingKeys(supply);
  const standstill = suspension ?? supply.obstacle ?? hindrance;

  return [
    judgement('Ready', !notReady, notReady ?? allIsWell(evidence, targets)),
    judgement(
      'Progressing',
      !standstill && busy !== undefined,
      standstill ?? busy ?? { reason: 'Idle', message: 'nothing is waiting to be written' },
    ),
    judgement('Degraded', degraded !== undefined, degraded ?? { reason: 'Healthy', message: 'nothing has failed' }),
    judgement('SourceFound', supply.found, supply.lookup),
  ];
}
