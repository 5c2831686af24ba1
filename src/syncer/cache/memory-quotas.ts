// Each thing that the syncer keeps is small, but a tenant can make any number of them. These quotas bound the sum for
// each namespace, so that only a namespace which asks for too much goes without. The webhook bounds the number of CRs.

import { isDeepStrictEqual } from 'node:util';
import { getHeapStatistics } from 'node:v8';
import type { Address } from '../../shared/api/address.ts';
import type { Target } from '../../shared/api/targets.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { Watching } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import { sleep } from '../../shared/time.ts';
import { MIB } from '../memory.ts';

interface QuotaLimits {
  /** What each namespace may have, whatever the others have. */
  guaranteed: number;
  /** What the namespaces may have together beyond that. */
  shared: number;
  /** How much one namespace may take of what the others leave. Below 1, something is always left for the next. */
  fraction: number;
}

export class MemoryQuota {
  private readonly amounts = new Map<string, number>();
  private readonly used = new Map<string, number>();
  private sharedInUse = 0;

  constructor(private readonly limits: QuotaLimits) {}

  amountOf(key: string): number {
    return this.amounts.get(key) ?? 0;
  }

  /**
   * `isRenewal` is for what an earlier leader had granted. That may use all that the others leave, since it did fit, and
   * claims now come in another order.
   */
  roomIn(namespace: string, isRenewal: boolean = false): number {
    const { guaranteed, shared } = this.limits;
    const fraction = isRenewal ? 1 : this.limits.fraction;
    const used = this.used.get(namespace) ?? 0;
    const ofOthers = this.sharedInUse - Math.max(0, used - guaranteed);
    return guaranteed + fraction * Math.max(0, shared - ofOthers) - used;
  }

  /** An amount that does not grow always fits. */
  fits(namespace: string, key: string, amount: number, isRenewal?: boolean): boolean {
    const more = amount - this.amountOf(key);
    return more <= 0 || more <= this.roomIn(namespace, isRenewal);
  }

  /** Replaces the key's amount if the new one fits, and returns whether it did. */
  claim(namespace: string, key: string, amount: number, isRenewal?: boolean): boolean {
    const fits = this.fits(namespace, key, amount, isRenewal);
    if (fits) this.set(namespace, key, amount);
    return fits;
  }

  /** Replaces the key's amount, whether or not the new one fits. */
  set(namespace: string, key: string, amount: number): void {
    const more = amount - this.amountOf(key);
    if (more === 0) return;
    const { guaranteed } = this.limits;
    const before = this.used.get(namespace) ?? 0;
    const after = before + more;
    this.sharedInUse += Math.max(0, after - guaranteed) - Math.max(0, before - guaranteed);
    if (amount > 0) this.amounts.set(key, amount);
    else this.amounts.delete(key);
    if (after > 0) this.used.set(namespace, after);
    else this.used.delete(namespace);
  }

  /** For something that is dropped if it has outgrown the room. */
  claimOrRelease(namespace: string, key: string, amount: number, isRenewal?: boolean): boolean {
    const fits = this.claim(namespace, key, amount, isRenewal);
    if (!fits) this.release(namespace, key);
    return fits;
  }

  release(namespace: string, key: string): void {
    this.set(namespace, key, 0);
  }
}

/** What a cache spends on an object besides its text, with an item in the queue. */
export const ENTRY_BYTES = 1024;
/** A namespace is listed again once it has this much room, so that one list is not spent on a single object. */
const WORTH_A_LIST_BYTES = 64 * ENTRY_BYTES;
export const RELIST_PERIOD_MS = 5000;

/**
 * The quota for objects that a cache keeps because of their own metadata: marked objects, stubs, annotated sources and
 * annotated workloads. An object that does not fit is left out, until its namespace has room and is listed again.
 */
class EntryQuota extends MemoryQuota {
  /** For each namespace that has objects left out, the latest refusal. */
  private readonly refusals = new Map<string, { bytes: number }>();

  get exceededIn(): Iterable<string> {
    return this.refusals.keys();
  }

  isExceededIn(namespace: string): boolean {
    return this.refusals.has(namespace);
  }

  override claim(namespace: string, key: string, bytes: number): boolean {
    const fits = super.claim(namespace, key, bytes);
    if (!fits) this.refusals.set(namespace, { bytes });
    return fits;
  }

  /**
   * Has the watches deliver what was left out, wherever there is room again. Calls `onChange` when `exceededIn` has
   * changed. Resolves once the signal is aborted.
   */
  async relistWithRoom(
    watches: () => readonly Watching[],
    onChange: () => void,
    signal: AbortSignal,
    log: Logger,
  ): Promise<void> {
    let reported = new Set<string>();
    for (; !signal.aborted; await sleep(RELIST_PERIOD_MS, signal)) {
      for (const namespace of this.exceededIn)
        if (!reported.has(namespace))
          log.warn({ namespace }, 'this namespace has more objects than its memory quota allows; some are ignored');
      if (!isDeepStrictEqual(reported, new Set(this.exceededIn))) onChange();
      reported = new Set(this.exceededIn);
      for (const namespace of reported) {
        const before = this.refusals.get(namespace);
        if (this.roomIn(namespace) < Math.max(WORTH_A_LIST_BYTES, before?.bytes ?? 0)) continue;
        try {
          for (const watch of watches()) await watch.redeliver(namespace, signal);
          if (this.refusals.get(namespace) === before) this.refusals.delete(namespace);
        } catch (error) {
          log.warn({ namespace, error: messageOf(error) }, 'cannot list the objects that were ignored');
        }
      }
    }
  }
}

/** A target takes about 2 KiB with its copy, and the rest of the heap is for passes and for the garbage collector. */
const HEAP_BYTES_PER_TARGET = 4096;
export const GUARANTEED_TARGETS = 1000;

/** A stub counts as an entry of its own namespace instead, or a tenant could stop the CR that it pulls from. */
function countTargets(targets: Iterable<Target>): { count: number; extra: number } {
  const reached = new Set<string>();
  let count = 0;
  for (const target of targets) {
    if (target.pulled) continue;
    count++;
    if (!target.unreachable) reached.add(target.namespace);
  }
  return { count, extra: count - reached.size };
}

export class MemoryQuotas {
  /** In bytes, by the object's namespace. */
  readonly entries: EntryQuota;
  /** In bytes, by the object's namespace: small objects and CRs that are cached whole, and can be read again. */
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
    const bytes = { guaranteed: MIB, shared: heapBytes / 12, fraction: 1 / 2 };
    const targets = {
      guaranteed: GUARANTEED_TARGETS,
      shared: Math.floor(heapBytes / HEAP_BYTES_PER_TARGET),
      fraction: 3 / 4,
    };
    this.entries = new EntryQuota(bytes);
    this.contents = new MemoryQuota(bytes);
    this.extraAddresses = new MemoryQuota({ ...targets, shared: targets.shared / 3, fraction: 1 / 2 });
    this.targets = new MemoryQuota(targets);
    this.mostTargets = targets.guaranteed + targets.shared;
  }

  /** `selected` counts the objects that source selectors match. After a refusal, the CR's earlier claim stands. */
  claimTargets(tenant: Tenant, targets: ReadonlyMap<string, Target>, selected: number, isRenewal?: boolean): boolean {
    const { count, extra } = countTargets(targets.values());
    return this.claimBoth(tenant, count, extra + selected, isRenewal);
  }

  /** Adds to the CR's claim. */
  claimMoreTargets(tenant: Tenant, targets: readonly Target[]): boolean {
    const { count, extra } = countTargets(targets);
    const { key } = tenant;
    return this.claimBoth(tenant, this.targets.amountOf(key) + count, this.extraAddresses.amountOf(key) + extra);
  }

  private claimBoth({ namespace, key }: Tenant, count: number, extra: number, isRenewal?: boolean): boolean {
    return (
      this.targets.fits(namespace, key, count, isRenewal) &&
      this.extraAddresses.claim(namespace, key, extra, isRenewal) &&
      this.targets.claim(namespace, key, count, isRenewal)
    );
  }

  /** For the copies that a CR has dropped and not yet removed. All but one in each namespace are extra. */
  claimLeftovers({ namespace, key }: Tenant, places: readonly Address[]): boolean {
    const extra = places.length - new Set(places.map((place) => place.namespace)).size;
    return this.extraAddresses.claim(namespace, `leftovers of ${key}`, extra);
  }

  releaseTargets({ namespace, key }: Tenant): void {
    this.claimLeftovers({ namespace, key }, []);
    for (const quota of [this.targets, this.extraAddresses]) quota.release(namespace, key);
  }
}
