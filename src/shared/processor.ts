import type { Steps } from './api/steps.ts';
import { FairShare, type Tenant } from './fair-share.ts';

/** After so much work, the event loop goes round: replies are read, and the Lease is renewed. */
const SLICE_MS = 10;
const ONE_AT_A_TIME = { count: 1, bytes: 1 };

/** Shares out the process's one thread, for work whose length a tenant chooses. */
export class Processor {
  private readonly turns = new FairShare({ total: ONE_AT_A_TIME, perNamespace: ONE_AT_A_TIME, smallBytes: 0 });
  private spentMs = 0;

  async run<Result>(tenant: Tenant, work: () => Result): Promise<Result> {
    const turn = await this.turns.take(tenant, 0);
    const startedAt = performance.now();
    try {
      return work();
    } finally {
      this.spentMs += performance.now() - startedAt;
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
}
