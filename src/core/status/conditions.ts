// A CR's conditions: Ready, Progressing, Degraded, SourceFound and Stalled.

import { concernsWorkloads } from '../../shared/api/intent.ts';
import { counted, listSome, quote } from '../../shared/api/names.ts';
import { traitsOf } from '../../shared/api/reasons.ts';
import { REGISTRY_TYPES, upstreamSources } from '../../shared/api/sources.ts';
import type { Condition } from '../../shared/api/status.ts';
import { holdsRevisionsBack } from '../../shared/api/waits.ts';
import type { GateFailure } from '../gate/state.ts';
import { MEMORY_REMEDY } from '../plan/plan.ts';
import { isUpstreamSilent, type SourceContent } from '../plan/source.ts';
import { type Explanation, isRemoval, stalls } from '../plan/verdict.ts';
import { unpublishedWarning } from '../revisions/upstream.ts';
import { hasFailed, isUnderWay } from '../rollout/state.ts';
import type { Finding } from './findings.ts';
import type { Report } from './report.ts';

export type UndatedCondition = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

export function condition(
  type: string,
  holds: boolean | undefined,
  { reason, message }: Pick<Condition, 'reason' | 'message'>,
): UndatedCondition {
  return { type, status: holds === undefined ? 'Unknown' : holds ? 'True' : 'False', reason, message };
}

function firstFailure(
  findings: readonly Finding[],
  ofSeverity: Finding['severity'] = 'failed',
): Explanation | undefined {
  const failed = findings.filter(({ severity }) => severity === ofSeverity);
  const [first] = failed;
  const others = failed.length > 1 ? ` (and ${failed.length - 1} more; see status.outOfSync)` : '';
  return (
    first && {
      reason: first.reason,
      message: `${first.place.namespace}/${first.place.name}: ${first.message}${others}`,
    }
  );
}

function describeFailure({ revision, workload, cause }: GateFailure): string {
  return `revision ${revision} failed the health gate at ${workload}: ${cause}`;
}

function helpFor({ intent }: Report, { workload }: GateFailure): string {
  const [kind = '', namespace, name] = workload.split('/');
  const resource = `${intent?.owner.kind.toLowerCase()}/${intent?.owner.name} -n ${intent?.owner.namespace}`;
  const logs = `kubectl logs ${kind.toLowerCase()}/${name} -n ${namespace} --all-pods`;
  return `See why with "${logs}". Then fix the source, or run "propagator rollout retry ${resource}"`;
}

function outcomeOf({ state, notRolledBack = [] }: Report): Explanation {
  const stable = `revision ${state?.revisions.stableRevision}`;
  const [stuck] = notRolledBack;
  if (stuck) {
    const namespaces = listSome([...new Set(notRolledBack.map(({ namespace }) => namespace))]);
    return { reason: 'Halted', message: `The rollback to ${stable} has not reached ${namespaces} (${stuck.why})` };
  }
  switch (state?.rollout.stage.name) {
    case 'RollingBack':
      return { reason: 'RollingBack', message: `The copies are returning to ${stable}` };
    case 'RolledBack':
      return { reason: 'RolledBack', message: `The copies are back on ${stable}` };
    default:
      return { reason: 'Halted', message: 'The rollout has stopped' };
  }
}

function gateFailure(report: Report): Explanation | undefined {
  const { state, stuckPod } = report;
  const failure = state && hasFailed(state.rollout) ? state.gate.failure : undefined;
  if (!failure) return undefined;
  const { reason, message } = outcomeOf(report);
  const sentences = [
    describeFailure(failure),
    message,
    helpFor(report, failure),
    ...(stuckPod ? [stuckPod.message] : []),
  ];
  return { reason, message: sentences.join('. ') };
}

/** The CR stays Degraded after a failed gate until a newer revision has passed its canary. */
function earlierFailure({ state }: Report): Explanation | undefined {
  const failure = state?.gate.failure;
  return (
    failure && {
      reason: 'HealthGateFailed',
      message: `${describeFailure(failure)}. No revision has passed its canary since`,
    }
  );
}

function missingKeys({ payload }: SourceContent): Explanation | undefined {
  const keys = payload?.missingKeys ?? [];
  return keys.length === 0
    ? undefined
    : {
        reason: 'KeyNotFound',
        message: `the source has no key ${listSome(keys.map(quote), 10)}; the rest is copied, so add the key or take it out of the spec`,
      };
}

function lackOfMemory({ overQuota }: Report): Explanation | undefined {
  if (!overQuota) return undefined;
  const namespaces = listSome([...new Set([...overQuota.values()].map(({ namespace }) => namespace))].sort());
  return {
    reason: 'TargetQuotaExceeded',
    message: `the syncer has no memory for ${counted(overQuota.size, 'new target')} in ${namespaces} and serves only the others; ${MEMORY_REMEDY}`,
  };
}

function ignoredStubs({ stubsIgnoredIn = [] }: Report): Explanation | undefined {
  if (stubsIgnoredIn.length === 0) return undefined;
  return {
    reason: 'MemoryQuotaExceeded',
    message: `stubs in ${listSome(stubsIgnoredIn.toSorted())} may get no updates, since the syncer ignores objects there that exceed the memory quota; delete some, or raise the syncer's memory limit`,
  };
}

/** What is under way, if anything. */
function activity(report: Report, targets: readonly Finding[]): Explanation | undefined {
  const { intent, state, plan, failures, wait, refused, newerContentWaits } = report;
  if (!intent || !state) return undefined;
  const { rollout } = state;
  const failure = gateFailure(report);
  if (failure) return failure.reason === 'RollingBack' ? failure : undefined;
  const pending = targets.filter(({ severity }) => severity === 'pending').length;
  const removals = plan.leftovers.filter(
    (each) => isRemoval(each) && !failures.has(each.place.key) && !refused?.has(each.place.key),
  ).length;
  const left = `${counted(pending, 'copy', 'copies')} to write${removals > 0 ? ` and ${removals} to remove` : ''}`;
  const revision = `revision ${state.revisions.revision}`;
  if (wait && (wait.pauses || traitsOf(wait.reason).isWatching || pending + removals > 0))
    return {
      reason: wait.reason,
      message: `${revision} ${wait.message}${pending + removals > 0 ? `, with ${left}` : ''}`,
    };
  if (pending + removals > 0) return { reason: 'PendingRollout', message: `${revision} has ${left}` };
  if (newerContentWaits) return { reason: 'PendingRollout', message: `newer content follows ${revision}` };
  if (report.mayHaveLeftovers)
    return {
      reason: 'PendingRollout',
      message: 'a dropped target may have a copy to remove; the syncer is still listing all copies',
    };
  const isRestarting = rollout.stage.name === 'Applying' && concernsWorkloads(intent.strategy);
  if (isRestarting) return { reason: 'PendingRollout', message: `${revision} is restarting workloads` };
  // Every copy may have a revision that the gate has yet to judge.
  const isUnjudged = intent.strategy.gate && isUnderWay(rollout) && wait?.reason !== 'AwaitingTargets';
  return isUnjudged ? { reason: 'PendingRollout', message: `${revision} has yet to pass the health gate` } : undefined;
}

function allIsWell({ plan, intent, content }: Report, targets: readonly Finding[]): Explanation {
  const total = plan.targets.length;
  if (total === 0) return { reason: 'NoTargets', message: 'no namespace is a target now' };
  const how = targets.some(({ severity }) => severity === 'tolerated') ? 'held, skipped or failing' : 'held or skipped';
  const excused = targets.length > 0 ? `; ${targets.length} ${how}, see status.outOfSync` : '';
  const pin =
    intent?.pinnedRevision === undefined
      ? ''
      : `; revision ${intent.pinnedRevision} is pinned, so the source is ignored`;
  const isPullSecret = intent?.strategy.gate && REGISTRY_TYPES.includes(content.payload?.type ?? '');
  const unjudged = isPullSecret ? '; the health gate does not judge pull secrets' : '';
  return {
    reason: 'Synced',
    message: `${total - targets.length} of ${counted(total, 'copy', 'copies')} in sync${excused}${pin}${unjudged}`,
  };
}

/**
 * Why the CR cannot go on without a person. Tools that use kstatus, such as Flux, fail at once on the condition
 * Stalled.
 */
function stall(report: Report): Explanation | undefined {
  const { content, blocker } = report;
  return gateFailure(report) ?? [content.obstacle, blocker].find(stalls);
}

/** All conditions, derived in this one place. The findings come in listing order. */
export function judgeConditions(
  report: Report,
  targets: readonly Finding[],
  leftovers: readonly Finding[],
): UndatedCondition[] {
  const { intent, content, state, wait } = report;
  const rollout = state?.rollout;
  const suspension: Explanation | undefined = intent?.suspended
    ? { reason: 'Suspended', message: 'spec.suspend is set, so updates and repairs wait; unset it to resume' }
    : undefined;
  // A rollback that cannot be carried out needs its blocker mended first.
  const rollbackBlocker =
    rollout?.stage.name === 'RollingBack' && report.blocker?.reason === 'RevisionUnreadable'
      ? report.blocker
      : undefined;
  // A pinned revision is still served while its upstream is unreachable or lacks the object. Report that as a fault,
  // since the upstream may have revoked the revision meanwhile.
  const isAbsent = content.found === false && intent !== undefined && upstreamSources(intent).length > 0;
  const silence = isUpstreamSilent(content) || isAbsent ? content.lookup : undefined;
  const fault =
    content.obstacle ??
    rollbackBlocker ??
    gateFailure(report) ??
    report.blocker ??
    silence ??
    firstFailure(targets) ??
    lackOfMemory(report);
  const busy = activity(report, targets);
  const awaitsMore =
    intent && (concernsWorkloads(intent.strategy) || holdsRevisionsBack(intent) || wait?.reason === 'Settling');
  const isBehind =
    report.newerContentWaits ||
    (awaitsMore && rollout && isUnderWay(rollout) && busy !== undefined) ||
    targets.some(({ severity }) => severity === 'pending');
  const notReady = fault ?? (isBehind ? (suspension ?? busy) : undefined);
  const degraded =
    report.revokedUpstream ??
    fault ??
    report.author?.warning ??
    earlierFailure(report) ??
    firstFailure(leftovers) ??
    firstFailure(targets, 'tolerated') ??
    ignoredStubs(report) ??
    report.stuckPod ??
    report.warning ??
    unpublishedWarning(content.read) ??
    missingKeys(content);
  const standstill = suspension ?? content.obstacle ?? report.blocker;
  const idle: Explanation =
    wait?.reason === 'AwaitingTargets'
      ? { reason: wait.reason, message: `revision ${state?.revisions.revision} ${wait.message}` }
      : { reason: 'Idle', message: 'nothing is waiting to be written' };
  const stalled = stall(report);

  return [
    condition('Ready', !notReady, notReady ?? allIsWell(report, targets)),
    condition('Progressing', !standstill && busy !== undefined, standstill ?? busy ?? idle),
    condition('Degraded', degraded !== undefined, degraded ?? { reason: 'Healthy', message: 'nothing has failed' }),
    condition('SourceFound', content.found, content.lookup),
    ...(stalled ? [condition('Stalled', true, stalled)] : []),
  ];
}
