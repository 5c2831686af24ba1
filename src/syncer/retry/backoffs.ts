import { type Explanation, type Failure, type Failures, isDue } from '../../core/index.ts';
import { type Backoff, backoffMs, type Clock } from '../../shared/time.ts';

/** What has failed for one CR, and when each may be tried again. A new leader starts afresh. */
export class Backoffs {
  private readonly entries = new Map<string, Failure & { wasWrite: boolean }>();

  constructor(
    private readonly retry: Backoff,
    private readonly clock: Clock,
  ) {}

  get all(): Failures {
    return this.entries;
  }

  isDue(key: string): boolean {
    return isDue(this.entries.get(key), this.clock());
  }

  /** What a failed write has left is read at once, since a rollout may depend on it. Only the write backs off. */
  isReadDue(key: string): boolean {
    return this.isDue(key) || this.entries.get(key)?.wasWrite === true;
  }

  /** `revision` is that of a write; a failed read keeps what is known of the last one. */
  record(key: string, explanation: Explanation, revision?: number, leastMs: number = 0): void {
    const before = this.entries.get(key);
    const attempts = (before?.attempts ?? 0) + 1;
    this.entries.set(key, {
      ...explanation,
      attempts,
      retryAt: this.clock() + Math.max(backoffMs(this.retry, attempts), leastMs),
      revision: revision ?? before?.revision,
      wasWrite: revision !== undefined,
    });
  }

  /** Puts a retry off without counting an attempt: by its usual backoff, or until the given time. */
  postpone(key: string, until?: number): void {
    const failure = this.entries.get(key);
    if (failure) failure.retryAt = until ?? this.clock() + backoffMs(this.retry, failure.attempts);
  }

  clear(key: string): void {
    this.entries.delete(key);
  }

  /** A good read says nothing about a failed write. */
  clearRead(key: string): void {
    if (this.entries.get(key)?.revision === undefined) this.entries.delete(key);
  }

  keepOnly(open: Failures): void {
    for (const key of this.entries.keys()) if (!open.has(key)) this.entries.delete(key);
  }

  /** Makes every retry due, except those that are running. */
  expedite(): void {
    for (const failure of this.entries.values()) if (Number.isFinite(failure.retryAt)) failure.retryAt = 0;
  }
}
