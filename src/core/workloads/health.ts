// Whether a workload is rolled out and available, by the rules of `kubectl rollout status`.
import type { V1DaemonSet, V1Deployment, V1StatefulSet } from '@kubernetes/client-node';
import type { WorkloadKind } from '../../shared/kube/resources.ts';

export type Workload = V1Deployment | V1StatefulSet | V1DaemonSet;

export interface Health {
  /** An `exempt` workload will not roll by itself, so nothing waits for it. */
  state: 'healthy' | 'exempt' | 'rolling' | 'failed' | 'undone';
  detail?: string;
}

const HEALTHY: Health = { state: 'healthy' };
const OLD_PODS: Health = { state: 'rolling', detail: 'its new pods are not all available, and old ones still run' };
export const EXEMPT: Health = { state: 'exempt' };
export const UNDONE: Health = {
  state: 'undone',
  detail: 'its restart was undone, so its pods may not run this revision',
};

function short(have: number = 0, want: number = 0, what: string): Health | undefined {
  return have < want ? { state: 'rolling', detail: `${have} of ${want} pods are ${what}` } : undefined;
}

function unobserved({ metadata, status }: Workload): Health | undefined {
  const seen = (status?.observedGeneration ?? 0) >= (metadata?.generation ?? 1);
  return seen ? undefined : { state: 'rolling', detail: 'its controller has not seen the restart' };
}

function ofDeployment(deployment: V1Deployment): Health {
  const { spec, status = {} } = deployment;
  if (spec?.paused || spec?.replicas === 0) return EXEMPT;
  const overdue = status.conditions?.some(
    ({ type, reason }) => type === 'Progressing' && reason === 'ProgressDeadlineExceeded',
  );
  return (
    unobserved(deployment) ??
    (overdue ? { state: 'failed', detail: 'it exceeded its progress deadline' } : undefined) ??
    short(status.updatedReplicas, spec?.replicas, 'updated') ??
    ((status.replicas ?? 0) > (status.updatedReplicas ?? 0) ? OLD_PODS : undefined) ??
    short(status.availableReplicas, status.updatedReplicas, 'available') ??
    HEALTHY
  );
}

function ofStatefulSet(set: V1StatefulSet): Health {
  const { spec, status } = set;
  if (spec?.updateStrategy?.type === 'OnDelete' || spec?.replicas === 0) return EXEMPT;
  const replicas = spec?.replicas ?? 1;
  return (
    unobserved(set) ??
    short(status?.readyReplicas, replicas, 'ready') ??
    short(status?.updatedReplicas, replicas - (spec?.updateStrategy?.rollingUpdate?.partition ?? 0), 'updated') ??
    HEALTHY
  );
}

function ofDaemonSet(set: V1DaemonSet): Health {
  const { spec, status } = set;
  if (spec?.updateStrategy?.type === 'OnDelete') return EXEMPT;
  return (
    unobserved(set) ??
    short(status?.updatedNumberScheduled, status?.desiredNumberScheduled, 'updated') ??
    short(status?.numberAvailable, status?.desiredNumberScheduled, 'available') ??
    HEALTHY
  );
}

export function healthOf(kind: WorkloadKind, workload: Workload): Health {
  if (workload.metadata?.deletionTimestamp) return EXEMPT;
  switch (kind) {
    case 'Deployment':
      return ofDeployment(workload as V1Deployment);
    case 'StatefulSet':
      return ofStatefulSet(workload as V1StatefulSet);
    case 'DaemonSet':
      return ofDaemonSet(workload as V1DaemonSet);
  }
}
