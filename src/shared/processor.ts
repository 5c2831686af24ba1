import { JobNeeded } from './api/job.ts';
import type { Tenant } from './fair-share.ts';
import { JobRunner } from './jobs/runner.ts';
import { type SerialTurn, SerialTurns } from './serial-turns.ts';
import { SLICE_MS } from './slice.ts';

/** Some work cannot be sliced, such as parsing one large object. A turn of this length is followed by a pause. */
const LONG_TURN_MS = 50;

/** Shares out the process's one thread, for work whose length a tenant chooses. */
export class Processor {
  private readonly turns = new SerialTurns(LONG_TURN_MS);
  private spentMs = 0;
  /** A turn between two steps of its namespace's work. */
  private kept: { namespace: string; turn: SerialTurn } | undefined;

  constructor(private readonly jobs: Pick<JobRunner, 'run'> = new JobRunner()) {}

  /**
   * Runs `work` in the tenant's turn. If `work` throws JobNeeded, the job is run and `work` is called again, so until
   * `work` returns it must change nothing but caches.
   */
  async run<Result>(tenant: Tenant, work: () => Result, signal?: AbortSignal): Promise<Result> {
    for (;;) {
      try {
        return await this.inTurn(tenant, work);
      } catch (error) {
        if (!(error instanceof JobNeeded)) throw error;
        error.settle(await this.jobs.run(tenant, error.job.name, error.input, signal));
      }
    }
  }

  /** Visits the items a slice at a time, with others' work in between. It ends early once `visit` returns false. */
  async each<Item>(tenant: Tenant, items: readonly Item[], visit: (item: Item) => unknown): Promise<void> {
    let next = 0;
    const slice = (): void => {
      const endsAt = performance.now() + SLICE_MS;
      do next = visit(items[next] as Item) === false ? items.length : next + 1;
      while (next < items.length && performance.now() < endsAt);
    };
    while (next < items.length) await this.run(tenant, slice);
  }

  private async inTurn<Result>(tenant: Tenant, work: () => Result): Promise<Result> {
    const turn = await this.take(tenant);
    const startedAt = performance.now();
    try {
      return work();
    } finally {
      const tookMs = performance.now() - startedAt;
      this.spentMs += tookMs;
      if (this.spentMs < SLICE_MS) this.keep(tenant, turn);
      else {
        this.spentMs = 0;
        setImmediate(() => turn.end(tookMs));
      }
    }
  }

  private take(tenant: Tenant): SerialTurn | Promise<SerialTurn> {
    const { kept } = this;
    if (kept?.namespace !== tenant.namespace) return this.turns.take(tenant);
    this.kept = undefined;
    return kept.turn;
  }

  /**
   * A small change is some twenty short steps, and must not wait for every other namespace before each. So the turn is
   * kept for the steps that follow at once. A tick runs only after all promises that are ready.
   */
  private keep({ namespace }: Tenant, turn: SerialTurn): void {
    const kept = (this.kept = { namespace, turn });
    process.nextTick(() => {
      if (this.kept !== kept) return;
      this.kept = undefined;
      turn.end(0);
    });
  }
}
