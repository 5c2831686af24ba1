// All that a decision is made from, besides the spec, the rollout's state and the time.
import type { Document } from './content/document.ts';
import type { Explanation } from './plan/verdict.ts';
import type { ClusterView } from './plan/view.ts';
import type { Workload } from './workloads/workload.ts';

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

/** Only `missing` is a fact. `unread` means that the API server could not be asked, or did not say. */
export type Reading = Document | 'missing' | 'unread';

export interface ObservedWorkloads {
  /** By namespace, as listed during this pass. */
  listed: ReadonlyMap<string, readonly Workload[]>;
  /** By namespace, as listed during an earlier pass. Good enough for a warning, and never for a write. */
  listedEarlier: ReadonlyMap<string, readonly Workload[]>;
  /** By key, as read one at a time during this pass. */
  read: ReadonlyMap<string, Workload | 'missing'>;
}

export const NO_WORKLOADS: ObservedWorkloads = { listed: new Map(), listedEarlier: new Map(), read: new Map() };

export interface Observed {
  view: ClusterView;
  source: Reading;
  /** By number. `hidden` is for the command line, whose user may not read them: such a one is taken to be stored. */
  revisions: ReadonlyMap<number, Reading | 'hidden'>;
  workloads: ObservedWorkloads;
  failures: Failures;
  /** The ids of actions that have just succeeded, where nothing else in the cluster need show that. */
  done: ReadonlySet<string>;
  /** Names a content in the CR's status, without giving it away. */
  fingerprint(checksum: string): string;
}

export function isDue(failures: Failures, key: string, now: number): boolean {
  return (failures.get(key)?.retryAt ?? 0) <= now;
}

/** A copy is not written while the workloads beside it cannot be listed, so that is its failure too. */
export function failureAt(failures: Failures, place: { key: string; namespace: string }): Failure | undefined {
  if (failures.size === 0) return undefined;
  const [own, listing] = [failures.get(place.key), failures.get(FAILURE_KEY.listWorkloads(place.namespace))];
  return own && listing ? (own.retryAt > listing.retryAt ? own : listing) : (own ?? listing);
}
