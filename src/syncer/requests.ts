import { CONTESTED, type Explanation } from '../core/index.ts';
import { messageOf } from '../shared/errors.ts';
import { ApiError } from '../shared/kube/api-error.ts';
import type { Logger } from '../shared/logging.ts';
import { NotLeader } from './leadership.ts';
import type { Metrics } from './report/metrics.ts';
import type { Backoffs } from './retry/backoffs.ts';
import type { Fights } from './retry/fights.ts';

/** It keeps a status with 50 failures small. */
const LONGEST_MESSAGE = 400;

export function explainError(error: unknown): Explanation {
  const message = messageOf(error);
  return {
    reason: error instanceof ApiError ? error.reason : 'RequestFailed',
    message: message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}...` : message,
  };
}

/** Runs one CR's requests. A failure is logged, counted and remembered under a key, and holds up nothing else. */
export class Requests {
  constructor(
    readonly backoffs: Backoffs,
    private readonly fights: Fights,
    private readonly workers: number,
    private readonly term: AbortSignal,
    private readonly errors: Metrics['errors'],
    private readonly log: Logger,
  ) {}

  /** Whether this replica's term as leader is over. */
  get isStopping(): boolean {
    return this.term.aborted;
  }

  fail(key: string, explanation: Explanation, revision?: number): void {
    this.backoffs.record(key, explanation, revision);
    this.errors.inc({ reason: explanation.reason });
    this.log.warn({ object: key, reason: explanation.reason, error: explanation.message }, 'a request failed');
  }

  /** For a change that was made, or that met another writer's. One too many counts as a failure, and so backs off. */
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
      this.fail(key, explainError(error), revision);
      return false;
    }
    this.backoffs.clear(key);
    return true;
  }

  /**
   * Runs tasks side by side, and leaves an eighth of the workers to other CRs in case these all hang. It starts no more
   * once `shouldStop` says so, and waits for those it started.
   */
  async sideBySide<Item>(
    items: readonly Item[],
    task: (item: Item) => Promise<unknown>,
    shouldStop: () => boolean = () => false,
  ): Promise<void> {
    const remaining = items.values();
    const work = async (): Promise<void> => {
      for (const item of remaining) {
        if (this.isStopping) return;
        await task(item);
        if (shouldStop()) return;
      }
    };
    const length = Math.min(Math.ceil((this.workers * 7) / 8), items.length);
    for (const outcome of await Promise.allSettled(Array.from({ length }, work))) {
      if (outcome.status === 'rejected') throw outcome.reason;
    }
  }
}
