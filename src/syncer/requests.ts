import { CONTESTED, type Explanation } from '../core/index.ts';
import { asReason, type Reason } from '../shared/api/reasons.ts';
import { messageOf } from '../shared/errors.ts';
import type { Tenant } from '../shared/fair-share.ts';
import { ApiError, retryAfterOf } from '../shared/kube/api-error.ts';
import type { Logger } from '../shared/logging.ts';
import type { ReplyHandler } from './cache/objects.ts';
import { NotLeader } from './leadership.ts';
import { MIB } from './memory.ts';
import type { Metrics } from './report/metrics.ts';
import type { Backoffs } from './retry/backoffs.ts';
import type { Fights } from './retry/fights.ts';
import { MOST_REQUEST_BYTES, type Shares, SMALL_PASS_MS } from './shares.ts';

/** Messages are cut to this length, so that a status with 50 failures stays small. */
const LONGEST_MESSAGE = 400;

/** An error with a reason of its own in the status. */
export class Refusal extends Error {
  constructor(
    readonly reason: Reason,
    message: string,
  ) {
    super(message);
  }
}

export interface SideBySideOptions<Item> {
  /** Once this returns true, no more tasks are started. */
  shouldStop?: (() => boolean) | undefined;
  /** About how large an item's request and reply are. The default is small. */
  bytesOf?: (item: Item) => number;
}

export function explainError(error: unknown): Explanation {
  const message = messageOf(error);
  return {
    reason: error instanceof ApiError || error instanceof Refusal ? asReason(error.reason) : 'RequestFailed',
    message: message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}...` : message,
  };
}

/**
 * Runs one CR's requests, within its share. A failure is logged, counted and remembered under a key, and holds up
 * nothing else.
 */
export class Requests {
  /**
   * The size of a reply is not known before it comes, so a read is taken to be as large as the last one. The first
   * guess lets a namespace make four reads at once.
   */
  lastReplyBytes = MIB / 2;
  /** The API server has asked for a pause until this time, so the CR sends one request at a time. */
  private slowUntil = 0;

  constructor(
    readonly tenant: Tenant,
    readonly backoffs: Backoffs,
    private readonly fights: Fights,
    private readonly shares: Shares,
    private readonly term: AbortSignal,
    private readonly errors: Metrics['errors'],
    private readonly log: Logger,
  ) {}

  /** Whether this replica's term as leader is over. */
  get isStopping(): boolean {
    return this.term.aborted;
  }

  failWith(key: string, error: unknown, revision?: number): void {
    const waitMs = retryAfterOf(error);
    if (waitMs > 0) this.slowUntil = performance.now() + waitMs;
    this.fail(key, explainError(error), revision, waitMs);
  }

  fail(key: string, explanation: Explanation, revision?: number, leastWaitMs?: number): void {
    this.backoffs.record(key, explanation, revision, leastWaitMs);
    this.errors.inc({ reason: explanation.reason });
    this.log.warn({ object: key, reason: explanation.reason, error: explanation.message }, 'a request failed');
  }

  /**
   * Counts a change that was made, or that conflicted with another writer's. Too many changes in a row to one object
   * count as a failure, so that further changes back off.
   */
  noteChange(key: string, kind: string, revision?: number): 'calm' | 'contested' {
    const retryAt = this.fights.note(key, kind);
    if (retryAt === undefined) return 'calm';
    this.fail(key, CONTESTED, revision);
    this.backoffs.postpone(key, retryAt);
    return 'contested';
  }

  /** Resolves to whether the request succeeded. */
  async attempt(key: string, request: () => Promise<unknown>, revision?: number): Promise<boolean> {
    try {
      await request();
    } catch (error) {
      if (error instanceof NotLeader) throw error;
      this.failWith(key, error, revision);
      return false;
    }
    this.backoffs.clear(key);
    return true;
  }

  inTurn<Result>(bytes: number, request: () => Promise<Result>): Promise<Result> {
    return this.shares.requests.run(this.tenant, Math.min(bytes, MOST_REQUEST_BYTES), request);
  }

  compute<Result>(work: () => Result): Promise<Result> {
    return this.shares.processor.run(this.tenant, work);
  }

  computeEach<Item>(items: readonly Item[], visit: (item: Item) => unknown): Promise<void> {
    return this.shares.processor.each(this.tenant, items, visit);
  }

  readonly handleReply: ReplyHandler = (bytes, work) => {
    this.lastReplyBytes = bytes;
    return this.compute(work);
  };

  /**
   * Runs the tasks concurrently, and waits for all that were started. `shouldStop` is first asked after a task has
   * ended, so it cannot keep every task from running.
   */
  async sideBySide<Item>(
    items: readonly Item[],
    task: (item: Item) => Promise<unknown>,
    { shouldStop, bytesOf }: SideBySideOptions<Item> = {},
  ): Promise<void> {
    if (items.length === 0) return;
    const errors: unknown[] = [];
    let [next, running, isOver] = [0, 0, false];
    const runOne = async (item: Item): Promise<void> => {
      isOver ||= this.isStopping;
      if (isOver) return;
      await task(item);
      isOver ||= shouldStop?.() ?? false;
    };
    const giveUp = (error: unknown): void => {
      isOver = true;
      errors.push(error);
    };
    await new Promise<void>((resolve) => {
      const startMore = (): void => {
        const concurrency = performance.now() < this.slowUntil ? 1 : this.shares.concurrency.of(this.tenant.key);
        for (; !isOver && running < concurrency && next < items.length; running++) {
          const item = items[next++] as Item;
          void this.inTurn(bytesOf?.(item) ?? 0, () => runOne(item))
            .catch(giveUp)
            .then(() => {
              running--;
              startMore();
            });
        }
        if (running > 0) return;
        clearInterval(recheck);
        resolve();
      };
      // The allowed concurrency can grow while every running request hangs, and then no task would end to start more.
      const recheck = setInterval(startMore, SMALL_PASS_MS);
      startMore();
    });
    if (errors.length > 0) throw errors[0];
  }
}
