// Trouble that needs a person, though every copy may be in sync.
import { describe } from '../../shared/api/address.ts';
import { FAILURE_KEY, type Failures } from '../observed.ts';
import type { Explanation } from '../plan/verdict.ts';
import { type Inputs, verdictBeside } from '../rollout/inputs.ts';
import { lookUp, type OwedRestarts } from '../rollout/restarts.ts';
import { storeError } from '../rollout/stable.ts';
import type { Rollout } from '../rollout/state.ts';
import type { Workload } from '../workloads/workload.ts';

/** The StatefulSets that a failed revision reached, and that are still on their way back to the stable one. */
export function recoveringStatefulSets(rollout: Rollout, inputs: Inputs): Workload[] {
  return rollout.watched
    .filter(({ key, revision }) => key.startsWith('StatefulSet/') && revision === rollout.stableRevision)
    .flatMap((watched) => (verdictBeside(watched, inputs) && lookUp(watched, inputs)) ?? [])
    .filter((workload) => workload !== 'missing')
    .filter(({ health }) => health.state === 'rolling');
}

export function stuckPodWarning(rollout: Rollout, inputs: Inputs): Explanation | undefined {
  const stuck = recoveringStatefulSets(rollout, inputs).find(({ health }) => health.stuckPod);
  if (!stuck) return undefined;
  const remedy = `kubectl delete pod ${stuck.health.stuckPod} -n ${stuck.namespace}`;
  return {
    reason: 'PodStuck',
    message: `${describe(stuck)} does not replace a pod that is not ready; to finish its rollback, run ${remedy}`,
  };
}

export function warningOf(
  rollout: Rollout,
  { restarts, finished }: OwedRestarts,
  failures: Failures,
): Explanation | undefined {
  if (failures.size === 0) return undefined;
  const subjects: [key: string, subject: string][] = [
    ...restarts.map(({ workload: { key } }): [string, string] => [key, key]),
    ...rollout.watched.map(({ key }): [string, string] => [FAILURE_KEY.readWorkload(key), key]),
    ...finished.map(({ place: { key } }): [string, string] => [
      FAILURE_KEY.clearRestarts(key),
      `the list of restarts on ${key} could not be removed`,
    ]),
  ];
  for (const [key, subject] of subjects) {
    const failure = failures.get(key);
    if (failure) return { reason: 'WorkloadUnreachable', message: `${subject}: ${failure.message}` };
  }
  const unpruned = failures.get(FAILURE_KEY.deleteRevision);
  return (
    storeError({ failures }) ??
    (unpruned && { reason: 'RevisionNotPruned', message: `an old revision could not be removed: ${unpruned.message}` })
  );
}
