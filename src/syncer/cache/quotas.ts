// How the heap is divided among the things whose number a tenant chooses. The webhook bounds the number of CRs.
import { getHeapStatistics } from 'node:v8';
import type { Target } from '../../shared/api/targets.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import { MIB } from '../memory.ts';
import { EntryQuota } from './entry-quota.ts';
import { MemoryQuota } from './memory-quota.ts';

/** A target takes about 2 KiB with its copy, and the rest of the heap is for passes and for the garbage collector. */
const HEAP_BYTES_PER_TARGET = 4096;

export class Quotas {
  /** In bytes, by the object's namespace. */
  readonly entries: EntryQuota;
  /** The same, for the small objects and CRs that are cached whole. One that does not fit is read again when needed. */
  readonly contents: MemoryQuota;
  /**
   * A count, by the CR's namespace, of what any tenant can ask for by the thousand: sources, and targets that cannot be
   * reached or that share a namespace. How many namespaces a CR can reach is up to the platform team.
   */
  readonly extraAddresses: MemoryQuota;
  /** A count, by the CR's namespace. Two CRs with the same target count twice, as each takes memory for it. */
  private readonly targets: MemoryQuota;
  /** No CR can have more targets than this. */
  readonly mostTargets: number;

  constructor(heapBytes: number = getHeapStatistics().heap_size_limit) {
    const bytes = { guaranteed: MIB, shared: heapBytes / 12, part: 1 / 2 };
    const targets = { guaranteed: 1000, shared: Math.floor(heapBytes / HEAP_BYTES_PER_TARGET), part: 1 };
    this.entries = new EntryQuota(bytes);
    this.contents = new MemoryQuota(bytes);
    this.extraAddresses = new MemoryQuota({ ...targets, shared: targets.shared / 3, part: 1 / 2 });
    this.targets = new MemoryQuota(targets);
    this.mostTargets = targets.guaranteed + targets.shared;
  }

  /** `sources` are those that the CR's summary has not claimed. After a refusal, the CR's earlier claim stands. */
  claimTargets({ namespace, key }: Tenant, targets: ReadonlyMap<string, Target>, sources: number = 0): boolean {
    const reached = new Set<string>();
    for (const target of targets.values()) if (!target.unreachable) reached.add(target.namespace);
    return (
      this.targets.fits(namespace, key, targets.size) &&
      this.extraAddresses.claim(namespace, key, sources + targets.size - reached.size) &&
      this.targets.claim(namespace, key, targets.size)
    );
  }

  releaseTargets({ namespace, key }: Tenant): void {
    for (const quota of [this.targets, this.extraAddresses]) quota.release(namespace, key);
  }
}
