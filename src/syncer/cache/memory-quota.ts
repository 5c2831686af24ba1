// Each thing that the syncer keeps is small, but a tenant can make any number of them. These quotas bound the sum for
// each namespace, so that only a namespace which asks for too much goes without.

export interface QuotaLimits {
  /** What each namespace may have, whatever the others have. */
  guaranteed: number;
  /** What the namespaces may have together beyond that. */
  shared: number;
  /** How much one namespace may take of what the others leave. Below 1, something is always left for the next. */
  part: number;
}

export class MemoryQuota {
  private readonly amounts = new Map<string, number>();
  private readonly used = new Map<string, number>();
  private sharedInUse = 0;

  constructor(private readonly limits: QuotaLimits) {}

  roomIn(namespace: string): number {
    const { guaranteed, shared, part } = this.limits;
    const used = this.used.get(namespace) ?? 0;
    const ofOthers = this.sharedInUse - Math.max(0, used - guaranteed);
    return guaranteed + part * Math.max(0, shared - ofOthers) - used;
  }

  /** An amount that does not grow always fits. */
  fits(namespace: string, key: string, amount: number): boolean {
    const more = amount - (this.amounts.get(key) ?? 0);
    return more <= 0 || more <= this.roomIn(namespace);
  }

  /** Replaces the key's amount if the new one fits, and returns whether it did. */
  claim(namespace: string, key: string, amount: number): boolean {
    if (!this.fits(namespace, key, amount)) return false;
    const more = amount - (this.amounts.get(key) ?? 0);
    if (more === 0) return true;
    const { guaranteed } = this.limits;
    const before = this.used.get(namespace) ?? 0;
    const after = before + more;
    this.sharedInUse += Math.max(0, after - guaranteed) - Math.max(0, before - guaranteed);
    if (amount > 0) this.amounts.set(key, amount);
    else this.amounts.delete(key);
    if (after > 0) this.used.set(namespace, after);
    else this.used.delete(namespace);
    return true;
  }

  release(namespace: string, key: string): void {
    this.claim(namespace, key, 0);
  }
}
