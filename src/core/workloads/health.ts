// Whether a workload is rolled out and available, by the rules of `kubectl rollout status`.
import type { V1DaemonSet, V1Deployment, V1StatefulSet } from '@kubernetes/client-node';
import type { WorkloadKind, WorkloadObject } from '../../shared/kube/resources.ts';

interface Progress {
  /** An `exempt` workload starts no pods when it is restarted, so its health says nothing about a change. */
  state: 'healthy' | 'exempt' | 'rolling' | 'failed';
  /** Why it is not healthy, as a clause. */
  detail?: string;
}

export interface Health extends Progress {
  available: number;
  wanted: number;
  /** A pod that is not ready and that its StatefulSet will not replace, whatever the template says. */
  stuckPod?: string | undefined;
}

const HEALTHY: Progress = { state: 'healthy' };
const OLD_PODS: Progress = { state: 'rolling', detail: 'its new pods are not all available, and old ones still run' };

function exemptIf(holds: boolean | undefined, detail: string): Progress | undefined {
  return holds ? { state: 'exempt', detail } : undefined;
}

function short(have: number = 0, want: number = 0, what: string): Progress | undefined {
  return have < want ? { state: 'rolling', detail: `${have} of ${want} pods are ${what}` } : undefined;
}

function unobserved({ metadata, status }: WorkloadObject): Progress | undefined {
  const seen = (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 1);
  return seen ? undefined : { state: 'rolling', detail: 'its controller has not seen the restart' };
}

function ofDeployment(deployment: V1Deployment): Health {
  const { spec, status = {} } = deployment;
  const [available, wanted] = [status.availableReplicas ?? 0, spec?.replicas ?? 1];
  const overdue = status.conditions?.some(
    ({ type, reason }) => type === 'Progressing' && reason === 'ProgressDeadlineExceeded',
  );
  const progress: Progress =
    exemptIf(spec?.paused, 'it is paused') ??
    exemptIf(wanted === 0, 'it is scaled to zero') ??
    unobserved(deployment) ??
    (overdue ? { state: 'failed', detail: 'it exceeded its progress deadline' } : undefined) ??
    short(status.updatedReplicas, wanted, 'updated') ??
    ((status.replicas ?? 0) > (status.updatedReplicas ?? 0) ? OLD_PODS : undefined) ??
    short(available, status.updatedReplicas, 'available') ??
    HEALTHY;
  return { ...progress, available, wanted };
}

/**
 * Under `OrderedReady`, no pod is replaced while one is not ready. Pods are updated from the highest ordinal down, so
 * the one that an update stopped at comes right after those that still have the current revision.
 */
function stuckPodOf(set: V1StatefulSet): string | undefined {
  const { metadata, spec, status } = set;
  const wanted = spec?.replicas ?? 1;
  const { readyReplicas = 0, updatedReplicas = 0, currentReplicas = 0 } = status ?? {};
  const isBackOnCurrent = status?.currentRevision === status?.updateRevision;
  const isReplacing = isBackOnCurrent ? updatedReplicas >= (status?.replicas ?? 0) : updatedReplicas > 0;
  if (spec?.podManagementPolicy === 'Parallel' || unobserved(set) || readyReplicas >= wanted || isReplacing)
    return undefined;
  return `${metadata?.name}-${(spec?.ordinals?.start ?? 0) + Math.min(currentReplicas, wanted - 1)}`;
}

/** kubectl looks at `readyReplicas`, which ignores `minReadySeconds`: a pod that is ready for a moment would pass. */
function ofStatefulSet(set: V1StatefulSet): Health {
  const { spec, status } = set;
  const [available, wanted] = [status?.availableReplicas ?? 0, spec?.replicas ?? 1];
  const toUpdate = wanted - (spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
  const progress =
    exemptIf(spec?.updateStrategy?.type === 'OnDelete', 'its update strategy is OnDelete') ??
    exemptIf(wanted === 0, 'it is scaled to zero') ??
    exemptIf(toUpdate <= 0, 'its partition leaves no pod to update') ??
    unobserved(set) ??
    short(available, wanted, 'available') ??
    short(status?.updatedReplicas, toUpdate, 'updated') ??
    HEALTHY;
  return { ...progress, available, wanted, stuckPod: progress.state === 'rolling' ? stuckPodOf(set) : undefined };
}

function ofDaemonSet(set: V1DaemonSet): Health {
  const { spec, status } = set;
  const [available, wanted] = [status?.numberAvailable ?? 0, status?.desiredNumberScheduled ?? 0];
  const progress =
    exemptIf(spec?.updateStrategy?.type === 'OnDelete', 'its update strategy is OnDelete') ??
    unobserved(set) ??
    exemptIf(wanted === 0, 'it runs on no node') ??
    short(status?.updatedNumberScheduled, wanted, 'updated') ??
    short(available, wanted, 'available') ??
    HEALTHY;
  return { ...progress, available, wanted };
}

export function healthOf(kind: WorkloadKind, workload: WorkloadObject): Health {
  if (workload.metadata?.deletionTimestamp)
    return { state: 'exempt', detail: 'it is being deleted', available: 0, wanted: 0 };
  switch (kind) {
    case 'Deployment':
      return ofDeployment(workload as V1Deployment);
    case 'StatefulSet':
      return ofStatefulSet(workload as V1StatefulSet);
    case 'DaemonSet':
      return ofDaemonSet(workload as V1DaemonSet);
  }
}
