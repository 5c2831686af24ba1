import { messageOf } from '../../shared/errors.ts';
import type { Watching } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import { sleep } from '../../shared/time.ts';
import { MemoryQuota } from './memory-quota.ts';

/** What a cache spends on an object besides its text, with an item in the queue. */
export const ENTRY_BYTES = 1024;
/** A namespace is listed again once it has this much room, so that one list is not spent on a single object. */
const WORTH_A_LIST_BYTES = 64 * ENTRY_BYTES;
export const RELIST_PERIOD_MS = 5000;

/**
 * The quota for objects that a cache keeps because of their own metadata: marked objects, stubs, annotated sources and
 * annotated workloads. An object that does not fit is left out, until its namespace has room and is listed again.
 */
export class EntryQuota extends MemoryQuota {
  /** For each namespace that has objects left out, how often one was refused. */
  private readonly refusals = new Map<string, number>();

  get exceededIn(): Iterable<string> {
    return this.refusals.keys();
  }

  isExceededIn(namespace: string): boolean {
    return this.refusals.has(namespace);
  }

  override claim(namespace: string, key: string, bytes: number): boolean {
    const fits = super.claim(namespace, key, bytes);
    if (!fits) this.refusals.set(namespace, (this.refusals.get(namespace) ?? 0) + 1);
    return fits;
  }

  /** Has the watches deliver what was left out, wherever there is room again. Resolves once the signal is aborted. */
  async relistWithRoom(watches: () => readonly Watching[], signal: AbortSignal, log: Logger): Promise<void> {
    let reported = new Set<string>();
    for (; !signal.aborted; await sleep(RELIST_PERIOD_MS, signal)) {
      for (const namespace of this.exceededIn)
        if (!reported.has(namespace))
          log.warn({ namespace }, 'this namespace has more objects than its memory quota allows; some are ignored');
      reported = new Set(this.exceededIn);
      for (const namespace of reported) {
        if (this.roomIn(namespace) < WORTH_A_LIST_BYTES) continue;
        const before = this.refusals.get(namespace);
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
