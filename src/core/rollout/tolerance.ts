// `maxFailedNamespaces`: the failures that a rollout goes past.
import type { FailedWorkload } from '../../shared/api/status.ts';
import type { GateFailure } from '../checks/check.ts';
import { MOST_JUDGED, waveOf } from './batches.ts';
import { type Inputs, mayRestartIn, namespaceOfWatched } from './inputs.ts';
import { hasEvidence, type Rollout } from './state.ts';

export function namespaceOfFailed({ workload }: Pick<FailedWorkload, 'workload'>): string {
  return namespaceOfWatched({ key: workload });
}

/** A percentage is rounded down. The status lists each failure, so there is a limit whatever the spec says. */
function allowance({ intent, plan }: Inputs): number {
  const most = intent.strategy.gate?.maxFailedNamespaces ?? 0;
  if (typeof most === 'number') return Math.min(most, MOST_JUDGED);
  const namespaces = new Set(plan.targets.map(({ place }) => place.namespace)).size;
  return Math.min(Math.floor((Number.parseInt(most, 10) * namespaces) / 100), MOST_JUDGED);
}

/**
 * The rollout without the namespace of that failure, if it may go on so. Its workloads are no longer watched, so one that
 * stays unhealthy does not count for the next revision either.
 */
export function tolerating({ workload, metric }: GateFailure, rollout: Rollout, inputs: Inputs): Rollout | undefined {
  const namespace = namespaceOfFailed({ workload });
  const isInFirstWave = inputs.intent.strategy.waves.length > 0 && waveOf(namespace, inputs) === 0;
  if (isInFirstWave || rollout.tolerated.length >= allowance(inputs)) return undefined;
  const without = {
    ...rollout,
    watched: rollout.watched.filter((each) => namespaceOfWatched(each) !== namespace),
    tolerated: [...rollout.tolerated, { workload, metric }],
  };
  return hasEvidence(without) ? without : undefined;
}

export function isTolerated(namespace: string, { tolerated }: Rollout): boolean {
  return tolerated.some((each) => namespaceOfFailed(each) === namespace);
}

/** During the rollout the list must not shrink, or failures could pass one at a time. A metric is not asked again. */
export function withoutRecovered(rollout: Rollout, inputs: Inputs): Rollout {
  if (rollout.stage.name !== 'Complete' || rollout.tolerated.length === 0) return rollout;
  const namespaces = new Set(inputs.plan.targets.map(({ place }) => place.namespace));
  const stillFails = (failed: FailedWorkload): boolean => {
    const namespace = namespaceOfFailed(failed);
    if (!inputs.intent.strategy.gate || !namespaces.has(namespace) || !mayRestartIn(namespace, inputs)) return false;
    const workload = inputs.workloads.at(failed.workload);
    return workload !== 'missing' && (failed.metric !== undefined || workload?.health.state !== 'healthy');
  };
  return { ...rollout, tolerated: rollout.tolerated.filter(stillFails) };
}
