import { concernsWorkloads, holdsRevisionsBack } from '../../shared/api/intent.ts';
import { counted, listSome, quote } from '../../shared/api/names.ts';
import type { Condition } from '../../shared/api/status.ts';
import type { SourceContent } from '../plan/source.ts';
import { type Explanation, isRemoval } from '../plan/verdict.ts';
import { CANNOT_GO_FIRST } from '../rollout/held-back.ts';
import { hasContent } from '../rollout/inputs.ts';
import { gateFailureOf, isUnderWay } from '../rollout/state.ts';
import type { Finding } from './findings.ts';
import type { Report } from './report.ts';

export type Judgement = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

export function judgement(type: string, holds: boolean | undefined, { reason, message }: Explanation): Judgement {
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

const STALLS = [
  'InvalidSpec',
  'InvalidAnnotation',
  'AnnotationRefused',
  'InvalidContent',
  'MetricUnknown',
  'RevisionMissing',
  'Revoked',
  ...CANNOT_GO_FIRST,
];
/** In these waits the gate is watching workloads, even if there is nothing left to write. */
const WATCHES = ['AwaitingWorkloads', 'AwaitingMetrics'];
const NEXT_STEP = 'fix the source, or change spec.strategy to try it again';

function exceptHeld({ plan, content: { payload } }: Report): string {
  const held = plan.targets.filter((verdict) => verdict.action === 'hold' && hasContent(verdict, { payload }));
  return held.length > 0
    ? `, but for those in ${listSome(held.map(({ place }) => place.namespace))} until their hold is lifted`
    : '';
}

function gateFailure(report: Report): Explanation | undefined {
  const { rollout, stuckPod } = report;
  const failure = rollout && gateFailureOf(rollout);
  if (!rollout || !failure) return undefined;
  const outcome = {
    Halted: `The rollout has stopped; ${NEXT_STEP}`,
    RollingBack: `The copies are returning to revision ${rollout.stableRevision}`,
    RolledBack: `The copies are back on revision ${rollout.stableRevision}${exceptHeld(report)}; ${NEXT_STEP}`,
  }[failure.name];
  const cause = `revision ${rollout.revision} failed the health gate at ${failure.workload}: ${failure.cause}`;
  return { reason: failure.name, message: [cause, outcome, ...(stuckPod ? [stuckPod.message] : [])].join('. ') };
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

/** What is under way, if anything. */
function activity(report: Report, targets: readonly Finding[]): Explanation | undefined {
  const { intent, rollout, plan, failures, wait } = report;
  if (!intent || !rollout) return undefined;
  if (gateFailureOf(rollout)) return rollout.stage.name === 'RollingBack' ? gateFailure(report) : undefined;
  const pending = targets.filter(({ severity }) => severity === 'pending').length;
  const removals = plan.leftovers.filter((each) => isRemoval(each) && !failures.has(each.place.key)).length;
  const left = `${counted(pending, 'copy', 'copies')} to write${removals > 0 ? ` and ${removals} to remove` : ''}`;
  const revision = `revision ${rollout.revision}`;
  if (wait && (wait.pauses || WATCHES.includes(wait.reason) || pending + removals > 0))
    return {
      reason: wait.reason,
      message: `${revision} ${wait.message}${pending + removals > 0 ? `, with ${left}` : ''}`,
    };
  if (pending + removals > 0) return { reason: 'PendingRollout', message: `${revision} has ${left}` };
  const isRestarting = rollout.stage.name === 'Applying' && concernsWorkloads(intent.strategy);
  return isRestarting ? { reason: 'PendingRollout', message: `${revision} is restarting workloads` } : undefined;
}

function allIsWell({ plan, intent }: Report, targets: readonly Finding[]): Explanation {
  const total = plan.targets.length;
  if (total === 0) return { reason: 'NoTargets', message: 'no namespace is a target now' };
  const how = targets.some(({ severity }) => severity === 'tolerated') ? 'held, skipped or failing' : 'held or skipped';
  const excused = targets.length > 0 ? `; ${targets.length} ${how}, see status.outOfSync` : '';
  const pin =
    intent?.pinnedRevision === undefined
      ? ''
      : `; revision ${intent.pinnedRevision} is pinned, so the source is ignored`;
  return {
    reason: 'Synced',
    message: `${total - targets.length} of ${counted(total, 'copy', 'copies')} in sync${excused}${pin}`,
  };
}

/** Why the CR cannot go on without a person. kstatus takes that for a failure at once. */
function stall(report: Report): Explanation | undefined {
  const { content, blocker } = report;
  return gateFailure(report) ?? [content.obstacle, blocker].find((each) => each && STALLS.includes(each.reason));
}

/** All conditions, derived in this one place. The findings come in listing order. */
export function judgeConditions(
  report: Report,
  targets: readonly Finding[],
  leftovers: readonly Finding[],
): Judgement[] {
  const { intent, content, rollout, wait } = report;
  const suspension = intent?.suspended
    ? { reason: 'Suspended', message: 'spec.suspend is set, so updates and repairs wait; unset it to resume' }
    : undefined;
  // A rollback that cannot be carried out needs its blocker mended first.
  const rollbackBlocker = rollout?.stage.name === 'RollingBack' && report.content.found ? report.blocker : undefined;
  const fault = content.obstacle ?? rollbackBlocker ?? gateFailure(report) ?? report.blocker ?? firstFailure(targets);
  const busy = activity(report, targets);
  const awaitsMore =
    intent && (concernsWorkloads(intent.strategy) || holdsRevisionsBack(intent) || wait?.reason === 'Settling');
  const isBehind =
    (awaitsMore && rollout && isUnderWay(rollout) && busy !== undefined) ||
    targets.some(({ severity }) => severity === 'pending');
  const notReady = fault ?? (isBehind ? (suspension ?? busy) : undefined);
  const degraded =
    fault ??
    firstFailure(leftovers) ??
    firstFailure(targets, 'tolerated') ??
    report.stuckPod ??
    report.warning ??
    missingKeys(content);
  const standstill = suspension ?? content.obstacle ?? report.blocker;
  const idle =
    wait?.reason === 'AwaitingTargets'
      ? { reason: wait.reason, message: `revision ${rollout?.revision} ${wait.message}` }
      : { reason: 'Idle', message: 'nothing is waiting to be written' };
  const stalled = stall(report);

  return [
    judgement('Ready', !notReady, notReady ?? allIsWell(report, targets)),
    judgement('Progressing', !standstill && busy !== undefined, standstill ?? busy ?? idle),
    judgement('Degraded', degraded !== undefined, degraded ?? { reason: 'Healthy', message: 'nothing has failed' }),
    judgement('SourceFound', content.found, content.lookup),
    ...(stalled ? [judgement('Stalled', true, stalled)] : []),
  ];
}
