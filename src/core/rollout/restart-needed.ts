// Workloads that the CR does not restart. The kubelet updates a mounted file, so one that reads it again can be judged.
// Any other keeps the old value until somebody restarts it, and says nothing about the new one.
import { listSome } from '../../shared/api/names.ts';
import type { RestartNeeded } from '../../shared/api/status.ts';
import type { Explanation, Write } from '../plan/verdict.ts';
import { usesChange } from '../workloads/usage.ts';
import type { Workload } from '../workloads/workload.ts';
import { type Inputs, mayRestartIn, namespaceOfWatched } from './inputs.ts';
import type { Rollout } from './state.ts';

/** Each is read twice a minute, to see whether it has been restarted. */
const MOST_LISTED = 20;

export function isRestartable({ optsOutOfRestarts }: Workload, { intent }: Pick<Inputs, 'intent'>): boolean {
  return intent.strategy.restartWorkloads && !optsOutOfRestarts;
}

export function mountsOf({ uses }: Workload): Workload['uses'] {
  return uses.filter(({ isLive }) => isLive);
}

/** Those of the workloads that use a key which the write changes, and will not see it. */
export function needingRestart(write: Write, workloads: readonly Workload[], inputs: Inputs): Workload[] {
  return workloads.filter(
    (each) =>
      !isRestartable(each, inputs) &&
      each.health.state !== 'exempt' &&
      usesChange(each.uses, write) &&
      !usesChange(mountsOf(each), write),
  );
}

export function restartNeeded(workloadKeys: readonly string[]): Explanation {
  return {
    reason: 'RestartNeeded',
    message: `a changed key reaches ${listSome(workloadKeys)} only by a restart, through the environment or a subPath; restart by hand, or let spec.strategy.restartWorkloads do it`,
  };
}

export function withRestartsNeeded(rollout: Rollout, workloads: readonly Workload[]): Rollout {
  const entries = workloads.map(({ key, template }): RestartNeeded => ({ workload: key, template }));
  const byKey = new Map([...rollout.restartNeeded, ...entries].map((each) => [each.workload, each]));
  return { ...rollout, restartNeeded: [...byKey.values()].slice(0, MOST_LISTED) };
}

/** Any new pod template makes new pods, which read the copy as it is. */
export function withoutRestarted(rollout: Rollout, inputs: Inputs): Rollout {
  if (rollout.restartNeeded.length === 0) return rollout;
  const namespaces = new Set(inputs.plan.targets.map(({ place }) => place.namespace));
  const isStale = ({ workload: key, template }: RestartNeeded): boolean => {
    const namespace = namespaceOfWatched({ key });
    if (!namespaces.has(namespace) || !mayRestartIn(namespace, inputs)) return false;
    const workload = inputs.workloads.at(key);
    return workload !== 'missing' && (workload?.template ?? template) === template;
  };
  return { ...rollout, restartNeeded: rollout.restartNeeded.filter(isStale) };
}
