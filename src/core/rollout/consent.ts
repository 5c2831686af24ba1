// Namespaces that take copies and do not allow restarts. Their workloads cannot be judged, so they cannot be a canary.

import { allowsRestarts } from '../../shared/api/consent.ts';
import { ACCEPT_RESTARTS_FROM } from '../../shared/api/markers.ts';
import { compareText, listSome } from '../../shared/api/names.ts';
import { type Change, type Explanation, isWrite, type Place, type Write } from '../plan/verdict.ts';
import { usesAny, usesChange } from '../workloads/usage.ts';
import { copyIn, type Inputs } from './inputs.ts';
import { needsEvidence, type Rollout } from './state.ts';

function refusesRestarts({ namespace: name }: Place, { intent, view }: Inputs): boolean {
  const namespace = view.namespaces.get(name);
  return namespace !== undefined && !allowsRestarts(intent, namespace, view.policy);
}

/** The updates that would bring such namespaces a content which no workload has passed on yet. */
export function untriedUpdates(changes: readonly Change[], rollout: Rollout, inputs: Inputs): Write[] {
  if (!needsEvidence(rollout, inputs.intent)) return [];
  return changes.filter(isWrite).filter(({ observed, place }) => observed && refusesRestarts(place, inputs));
}

/** Whether a workload uses a key that the write changes. One that cannot be listed may. */
export function isInUse(write: Write, { workloads }: Inputs): boolean {
  return workloads.lastSeenIn(write.place.namespace)?.some(({ uses }) => usesChange(uses, write)) ?? true;
}

/** Names no workload, since the CR's author may have no rights in those namespaces. */
export function restartNotAllowed(places: readonly Place[], { intent }: Inputs): Explanation {
  const namespaces = [...new Set(places.map(({ namespace }) => namespace))].sort(compareText);
  const remedy = `each such Namespace must list ${intent.owner.namespace} in its annotation ${ACCEPT_RESTARTS_FROM}`;
  return {
    reason: 'RestartNotAllowed',
    message: `workloads in ${listSome(namespaces)} use the copy and may not be restarted; ${remedy}`,
  };
}

export function restartWarning(inputs: Inputs): Explanation | undefined {
  const { intent, view, plan, workloads } = inputs;
  if (!intent.strategy.restartWorkloads || !view.policy.workloadRestarts) return undefined;
  const places = plan.targets
    .filter((verdict) => copyIn(verdict) && refusesRestarts(verdict.place, inputs))
    .map(({ place }) => place)
    .filter(({ namespace, name }) => workloads.lastSeenIn(namespace)?.some(({ uses }) => usesAny(uses, name)));
  return places.length > 0 ? restartNotAllowed(places, inputs) : undefined;
}
