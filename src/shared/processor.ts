import type { Steps } from './api/steps.ts';
import { FairShare, type Tenant } from './fair-share.ts';

/** After so much work, the event loop goes round: replies are read, and the Lease is renewed. */
const SLICE_MS = 10;
/**
 * Some work cannot be sliced, such as parsing one large object. A small sync needs the loop to go round many times, and
 * would meet such a turn each time. So after a turn of this length or more, its namespace pauses for this long.
 */
const LONG_TURN_MS = 100;
const ONE_AT_A_TIME = { count: 1, bytes: 1 };

/** Shares out the process's one thread, for work whose length a tenant chooses. */
export class Processor {
  private readonly turns = new FairShare({ total: ONE_AT_A_TIME, perNamespace: ONE_AT_A_TIME, smallBytes: 0 });
  private spentMs = 0;
  private resuming: NodeJS.Timeout | undefined;

  async run<Result>(tenant: Tenant, work: () => Result): Promise<Result> {
    const turn = await this.turns.take(tenant, 0);
    const startedAt = performance.now();
    try {
      return work();
    } finally {
      const tookMs = performance.now() - startedAt;
      if (tookMs >= LONG_TURN_MS) this.pause(tenant);
      this.spentMs += tookMs;
      if (this.spentMs < SLICE_MS) turn.end();
      else {
        this.spentMs = 0;
        setImmediate(() => turn.end());
      }
    }
  }

  /** Takes the steps a slice at a time, with others' work in between. */
  async finish<Result>(tenant: Tenant, steps: Steps<Result>): Promise<Result> {
    const slice = (): IteratorResult<void, Result> => {
      const endsAt = performance.now() + SLICE_MS;
      let step = steps.next();
      while (!step.done && performance.now() < endsAt) step = steps.next();
      return step;
    };
    for (;;) {
      const step = await this.run(tenant, slice);
      if (step.done) return step.value;
    }
  }

  /** All resume together, or two namespaces would fill each other's pauses. */
  private pause({ namespace }: Tenant): void {
    this.turns.pause(namespace);
    clearTimeout(this.resuming);
    this.resuming = setTimeout(() => this.turns.resumeAll(), LONG_TURN_MS);
  }
}
