// Trouble that needs a person, though every copy may be in sync.
import { describe } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { REGISTRY_TYPES } from '../../shared/api/sources.ts';
import type { Payload } from '../content/payload.ts';
import { FAILURE_KEY, type Failures } from '../failures.ts';
import type { MetadataUpdate } from '../metadata-updates.ts';
import type { Explanation } from '../plan/verdict.ts';
import { storeError } from '../rollout/blockers.ts';
import type { Inputs } from '../rollout/inputs.ts';
import { restartNeeded } from '../rollout/restart-needed.ts';
import { lookUp, type Restart } from '../rollout/restarts.ts';
import type { Rollout } from '../rollout/state.ts';
import { isRecovering } from '../rollout/watched.ts';
import type { Workload } from '../workloads/workload.ts';

export function stuckPodWarning(rollout: Rollout, inputs: Inputs): Explanation | undefined {
  const stuck = rollout.watched
    .filter((watched) => isRecovering(watched, rollout, inputs))
    .map((watched) => lookUp(watched, inputs))
    .find((workload): workload is Workload => typeof workload === 'object' && workload.health.stuckPod !== undefined);
  if (!stuck) return undefined;
  const remedy = `kubectl delete pod ${stuck.health.stuckPod} -n ${stuck.namespace}`;
  return {
    reason: 'PodStuck',
    message: `${describe(stuck)} does not replace a pod that is not ready; to finish its rollback, run ${remedy}`,
  };
}

export function restartNeededWarning({ restartNeeded: stale }: Rollout): Explanation | undefined {
  return stale.length > 0 ? restartNeeded(stale.map(({ workload }) => workload)) : undefined;
}

export function pullSecretWarning({ pullSecretFor }: Intent, payload: Payload | undefined): Explanation | undefined {
  if (pullSecretFor.length === 0 || !payload || REGISTRY_TYPES.includes(payload.type ?? '')) return undefined;
  const message = `the copy is not a registry Secret, so no pod gets it; give the source, or spec.output, the type ${REGISTRY_TYPES[0]}`;
  return { reason: 'NotARegistrySecret', message };
}

export function warningOf(
  rollout: Rollout,
  restarts: readonly Restart[],
  updates: readonly MetadataUpdate[],
  failures: Failures,
): Explanation | undefined {
  if (failures.size === 0) return undefined;
  const subjects: [key: string, subject: string][] = [
    ...restarts.map(({ workload: { key } }): [string, string] => [key, key]),
    ...rollout.watched.map(({ key }): [string, string] => [FAILURE_KEY.readWorkload(key), key]),
  ];
  for (const [key, subject] of subjects) {
    const failure = failures.get(key);
    if (failure) return { reason: 'WorkloadUnreachable', message: `${subject}: ${failure.message}` };
  }
  for (const { place } of updates) {
    const failure = failures.get(FAILURE_KEY.updateMetadata(place.key));
    if (failure) return { reason: 'MarkersNotUpdated', message: `${describe(place)}: ${failure.message}` };
  }
  const unretained = failures.get(FAILURE_KEY.storeRetained);
  if (unretained)
    return {
      reason: 'RevisionNotStored',
      message: `the certificates to retain could not be stored: ${unretained.message}`,
    };
  const unpruned = failures.get(FAILURE_KEY.deleteRevision);
  return (
    storeError({ failures }) ??
    (unpruned && { reason: 'RevisionNotPruned', message: `an old revision could not be removed: ${unpruned.message}` })
  );
}
