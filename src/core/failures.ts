// Requests that have failed, as a decision sees them.
import type { Explanation, Place } from './plan/verdict.ts';

/** The last request about one thing failed. */
export interface Failure extends Explanation {
  attempts: number;
  retryAt: number;
  /** The revision that was being rolled out when it failed. Unset for a failed read of a copy. */
  revision: number | undefined;
}

/** By the key of a copy, a source or a workload, or by one of the keys below. */
export type Failures = ReadonlyMap<string, Failure>;

export const FAILURE_KEY = {
  listWorkloads: (namespace: string): string => `list workloads in ${namespace}`,
  readWorkload: (workloadKey: string): string => `read ${workloadKey}`,
  clearRestarts: (copyKey: string): string => `clear restarts on ${copyKey}`,
  readRevision: (revision: number): string => `read revision ${revision}`,
  storeRevision: 'store a revision',
  deleteRevision: 'delete a revision',
};

/** Whether a request may be sent now, given how the last one went. */
export function isDue(failure: Failure | undefined, now: number): boolean {
  return (failure?.retryAt ?? 0) <= now;
}

/** A copy is not written while the workloads beside it cannot be listed, so that is its failure too. */
export function requestFailureAt(failures: Failures, { key, namespace }: Place): Failure | undefined {
  if (failures.size === 0) return undefined;
  const [own, listing] = [failures.get(key), failures.get(FAILURE_KEY.listWorkloads(namespace))];
  return own && listing ? (own.retryAt > listing.retryAt ? own : listing) : (own ?? listing);
}

/** The failures of these places and keys, which still need doing. The others are stale, and neither reported nor kept. */
export function openFailures(failures: Failures, places: readonly Place[], otherKeys: Iterable<string>): Failures {
  if (failures.size === 0) return failures;
  const open = new Set([
    ...places.flatMap(({ key, namespace }) => [key, FAILURE_KEY.listWorkloads(namespace)]),
    ...otherKeys,
  ]);
  return new Map([...failures].filter(([key]) => open.has(key)));
}
