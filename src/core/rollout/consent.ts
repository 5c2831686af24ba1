// Namespaces that take copies and do not allow restarts. Their workloads cannot be judged, so they cannot be a canary.

import { allowsRestarts } from '../../shared/api/consent.ts';
import { concernsWorkloads } from '../../shared/api/intent.ts';
import { ACCEPT_RESTARTS_FROM } from '../../shared/api/markers.ts';
import { compareText, listSome } from '../../shared/api/names.ts';
import type { Explanation, Place } from '../plan/verdict.ts';
import { usesAny } from '../workloads/usage.ts';
import { copyIn, type Inputs } from './inputs.ts';

export function refusesRestarts({ namespace: name }: Place, { intent, view }: Inputs): boolean {
  const namespace = view.namespaces.get(name);
  return namespace !== undefined && !allowsRestarts(intent, namespace, view.policy);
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
  if (!concernsWorkloads(intent.strategy) || !view.policy.workloadRestarts) return undefined;
  const places = plan.targets
    .filter((verdict) => copyIn(verdict) && refusesRestarts(verdict.place, inputs))
    .map(({ place }) => place)
    .filter(({ namespace, name }) => workloads.lastSeenIn(namespace)?.some(({ uses }) => usesAny(uses, name)));
  return places.length > 0 ? restartNotAllowed(places, inputs) : undefined;
}
