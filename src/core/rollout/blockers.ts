import { concernsWorkloads, type Intent } from '../../shared/api/intent.ts';
import { finish } from '../../shared/api/steps.ts';
import type { Payload } from '../content/payload.ts';
import { validityAt } from '../content/validity.ts';
import { FAILURE_KEY } from '../failures.ts';
import type { Observed } from '../observed.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Explanation } from '../plan/verdict.ts';
import type { Stable } from './stable.ts';
import { isUnproven, type Rollout, wasStable } from './state.ts';

function lackOfRights({ strategy }: Intent): Explanation {
  const field = strategy.restartWorkloads ? 'restartWorkloads' : 'healthGate';
  const message = `spec.strategy.${field} needs the chart value workloadRestarts, which is off; nothing rolls out until then`;
  return { reason: 'WorkloadRightsMissing', message };
}

/** The gate would fail for want of data, so the canary is spared. */
function unknownMetric({ strategy }: Intent, { view }: Observed): Explanation | undefined {
  const name = strategy.gate?.metrics?.find((each) => view.policy.metricNames?.includes(each.name) === false)?.name;
  const message = `METRIC_QUERIES has no metric ${name}; nothing rolls out until it is added there, or taken out of the gate`;
  return name === undefined ? undefined : { reason: 'MetricUnknown', message };
}

/** Why the payload fails a content check now, and when a certificate's dates next change the answer. */
export function judgeContent(
  intent: Intent,
  { view }: Observed,
  payload: Payload | undefined,
  now: number,
): { invalid?: Explanation | undefined; until?: number | undefined } {
  if (!payload || intent.contentChecks.length === 0) return {};
  const { problem, until } = validityAt(finish(view.cache.checkContent(intent, payload)), now);
  const remedy = 'mend the source, or change spec.contentChecks';
  return {
    until,
    invalid: problem === undefined ? undefined : { reason: 'InvalidContent', message: `${problem}; ${remedy}` },
  };
}

export function storeError({ failures }: Pick<Observed, 'failures'>): Explanation | undefined {
  const failure = failures.get(FAILURE_KEY.storeRevision);
  return failure && { reason: 'RevisionNotStored', message: `the revision could not be stored: ${failure.message}` };
}

/** What stops all batches, although there is content to serve. */
export function blockerOf(
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  { content, stable, isStored }: { content: SourceContent; stable: Stable; isStored: boolean },
): Explanation | undefined {
  const notStored = !isStored && isUnproven(rollout, intent) ? storeError(observed) : undefined;
  if (notStored) return notStored;
  if (!content.found && intent.pinnedRevision === undefined) return content.lookup;
  if (concernsWorkloads(intent.strategy) && !observed.view.policy.workloadRestarts) return lackOfRights(intent);
  return (wasStable(rollout, intent) ? undefined : unknownMetric(intent, observed)) ?? stable.problem;
}
