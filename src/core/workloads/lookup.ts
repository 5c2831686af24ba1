import type { Reference } from '../../shared/api/address.ts';
import type { WorkloadKind } from '../../shared/kube/resources.ts';
import { FAILURE_KEY, type Failures, isDue } from '../failures.ts';
import type { ObservedWorkloads } from '../observed.ts';
import { parseWorkload, type Workload } from './workload.ts';

export interface WorkloadReads {
  /** The namespaces to list. */
  namespaces: Set<string>;
  /** The workloads to get, by key. */
  workloads: Map<string, Reference<WorkloadKind>>;
}

/**
 * Answers questions about workloads, with undefined for what has not been read, and keeps a list of those questions.
 * Workloads are not watched, so that unrelated ones cost no memory, and the list tells a pass which ones to read.
 */
export class WorkloadLookup {
  /** Leaves out what has failed and is not due for another try. */
  readonly unread: WorkloadReads = { namespaces: new Set(), workloads: new Map() };
  /** The failure keys of all that was asked for, so that the other failures can be forgotten. */
  readonly asked = new Set<string>();

  constructor(
    private readonly observed: ObservedWorkloads,
    private readonly failures: Failures,
    private readonly now: number,
  ) {}

  in(namespace: string): readonly Workload[] | undefined {
    const listed = this.observed.listed.get(namespace);
    if (!listed && this.ask(FAILURE_KEY.listWorkloads(namespace))) this.unread.namespaces.add(namespace);
    return listed;
  }

  /** As `in`, where an answer from an earlier pass will do. */
  lastSeenIn(namespace: string): readonly Workload[] | undefined {
    return this.seenIn(namespace) ?? this.in(namespace);
  }

  /** As `lastSeenIn`, without asking for what has not been read. */
  seenIn(namespace: string): readonly Workload[] | undefined {
    return this.observed.listed.get(namespace) ?? this.observed.listedEarlier.get(namespace);
  }

  at(key: string): Workload | 'missing' | undefined {
    const reference = parseWorkload(key);
    if (!reference) return 'missing';
    const listed = this.observed.listed.get(reference.namespace);
    if (listed) return listed.find((workload) => workload.key === key) ?? 'missing';
    const read = this.observed.read.get(key);
    if (!read && this.ask(FAILURE_KEY.readWorkload(key))) this.unread.workloads.set(key, reference);
    return read;
  }

  private ask(failureKey: string): boolean {
    this.asked.add(failureKey);
    return isDue(this.failures.get(failureKey), this.now);
  }
}
