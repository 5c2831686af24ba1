import type { Content } from '../../core/content/content.ts';
import { redact } from '../../core/content/redact.ts';
import type { Explanation } from '../../core/plan/verdict.ts';
import { messageOf } from '../../shared/errors.ts';
import { ApiError } from '../../shared/kube/api-error.ts';
import { type Backoff, backoffMs, type Clock, NEVER } from '../../shared/time.ts';
import type { Failure } from '../rollout/facts.ts';

/** So many writes of one content to one place within the window mean that something keeps undoing them. */
const MOST_REWRITES = 50;
/** Beyond this many, they are no longer worth an event each. */
const NOTABLE_REWRITES = 3;
const REWRITE_WINDOW_MS = 10_000;

export function explainError(error: unknown, content?: Content): Explanation {
  return {
    reason: error instanceof ApiError ? error.reason : 'RequestFailed',
    message: redact(messageOf(error), content),
  };
}

/** What has failed for one CR, and when each may be tried again. A new leader starts afresh. */
export class Failures {
  readonly all = new Map<string, Failure>();
  /** Places whose last write took long to fail, as behind a webhook that hangs. */
  readonly slow = new Set<string>();
  /** Slow places that are being retried while the passes go on. */
  readonly inBackground = new Set<string>();
  /** Places whose last failure was that of a write. */
  private readonly failedWriting = new Set<string>();
  private readonly rewrites = new Map<string, number>();
  private windowEnd = 0;
  private readonly versions: Record<string, unknown> = {};

  constructor(
    private readonly retry: Backoff,
    private readonly clock: Clock,
  ) {}

  isDue(key: string): boolean {
    return (this.all.get(key)?.retryAt ?? 0) <= this.clock();
  }

  /** What a failed write has left is read at once, since a rollout may depend on it. Only the write backs off. */
  isReadDue(key: string): boolean {
    return this.isDue(key) || (this.failedWriting.has(key) && !this.inBackground.has(key));
  }

  /** `revision` is that of a write; a failed read keeps what is known of the last one. */
  record(key: string, explanation: Explanation, revision?: number): void {
    const before = this.all.get(key);
    this.failedWriting[revision === undefined ? 'delete' : 'add'](key);
    const attempts = (before?.attempts ?? 0) + 1;
    this.all.set(key, {
      ...explanation,
      attempts,
      retryAt: this.clock() + backoffMs(this.retry, attempts),
      revision: revision ?? before?.revision,
    });
  }

  /** Puts a retry off without counting an attempt: by its usual backoff, or until the given time. */
  postpone(key: string, until?: number): void {
    const failure = this.all.get(key);
    if (failure) failure.retryAt = until ?? this.clock() + backoffMs(this.retry, failure.attempts);
  }

  clear(key: string): void {
    this.slow.delete(key);
    this.failedWriting.delete(key);
    this.all.delete(key);
  }

  /** A good read says nothing about a failed write. */
  clearRead(key: string): void {
    if (this.all.get(key)?.revision === undefined) this.all.delete(key);
  }

  keepOnly(isOpen: (key: string) => boolean): void {
    for (const key of this.all.keys()) {
      if (!isOpen(key)) this.clear(key);
    }
  }

  /**
   * A new spec or content may be the cure, so nothing waits out its backoff. Call it before the attempts of a pass:
   * a failure that is due already gets no timer.
   */
  expediteOnChange(of: 'spec' | 'content', version: unknown): void {
    if (this.versions[of] === version) return;
    this.versions[of] = version;
    for (const key of this.all.keys()) {
      if (!this.inBackground.has(key)) this.postpone(key, 0);
    }
    this.rewrites.clear();
  }

  /** The first retry that was not yet due at `since`. */
  nextRetryAfter(since: number): number {
    let next = NEVER;
    for (const { retryAt } of this.all.values()) {
      if (retryAt > since) next = Math.min(next, retryAt);
    }
    return next;
  }

  isRepetitive(key: string): boolean {
    return (this.rewrites.get(key) ?? 0) > NOTABLE_REWRITES;
  }

  /** Counts an attempt to write, and says whether it is one too many: a fight must not flood the API server. */
  isContested(key: string): boolean {
    if (this.clock() > this.windowEnd) {
      this.rewrites.clear();
      this.windowEnd = this.clock() + REWRITE_WINDOW_MS;
    }
    const count = (this.rewrites.get(key) ?? 0) + 1;
    this.rewrites.set(key, count);
    return count > MOST_REWRITES;
  }
}
