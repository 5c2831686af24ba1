// A new leader knows nothing of the room that the last one granted in the memory quotas. Each CR that was served claims
// its room again in its first pass. Until all have done so, other claims must be small, or they would take that room.

import type { Tenant } from '../shared/fair-share.ts';
import type { Caches } from './cache/caches.ts';
import { wasRefusedRoom } from './cache/custom-resources.ts';
import { GUARANTEED_TARGETS, MemoryQuota } from './cache/memory-quotas.ts';

/** Counted from the end of the first lists, so that a CR whose passes never get far holds up the others no longer. */
const LONGEST_MS = 300_000;

/** Ends the pass of a CR that must wait until the others have claimed their room. */
export class AwaitsRenewals extends Error {}

export class Renewals {
  private readonly growth = new MemoryQuota({ guaranteed: GUARANTEED_TARGETS, shared: 0, fraction: 0 });
  private readonly done = new Set<string>();
  private readonly waiting = new Set<string>();
  /** Unset until the first lists are complete. */
  private pending: { keys: string[]; until: number } | undefined;

  constructor(
    private readonly caches: Pick<Caches, 'isComplete' | 'resources'>,
    private readonly clock: () => number,
  ) {}

  /** `amount` is how many more targets the CR wants than it had under the last leader. */
  allowsGrowth({ namespace, key }: Tenant, amount: number): boolean {
    return amount <= 0 || this.isOver() || this.growth.claim(namespace, key, amount);
  }

  /** For a CR that has claimed its room, or whose pass has ended without being cut short. */
  noteDone(key: string): void {
    if (!this.isOver()) this.done.add(key);
  }

  /** Gives the error that ends the CR's pass. */
  defer(key: string): AwaitsRenewals {
    this.waiting.add(key);
    return new AwaitsRenewals();
  }

  holdsBack(key: string): boolean {
    if (this.isOver()) return false;
    const summary = this.caches.resources.all.get(key);
    return summary !== undefined && (this.waiting.has(key) || wasRefusedRoom(summary.status));
  }

  isOver(): boolean {
    const { isComplete, resources } = this.caches;
    if (!isComplete) return false;
    const { keys, until } = (this.pending ??= {
      keys: [...resources.all.values()].flatMap(({ key, status }) =>
        status.targetCount === undefined || wasRefusedRoom(status) ? [] : key,
      ),
      until: this.clock() + LONGEST_MS,
    });
    keys.length = keys.findLastIndex((key) => resources.all.has(key) && !this.done.has(key)) + 1;
    return keys.length === 0 || this.clock() >= until;
  }
}
