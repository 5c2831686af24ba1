import { type Decision, type MetricQuery, type Sample } from '../../core/index.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { Services } from '../services.ts';

/** One CR's metric values. They are asked for in the background, so that a Prometheus that hangs holds up no pass. */
export class Samples {
  readonly latest = new Map<string, Sample>();
  private readonly running = new Set<string>();
  private wanted: ReadonlySet<string> = new Set();

  constructor(
    private readonly services: Pick<Services, 'prometheus' | 'shares' | 'clock'>,
    private readonly tenant: Tenant,
  ) {}

  askFor({ asked, due }: Decision['metrics']): void {
    this.wanted = asked;
    for (const key of this.latest.keys()) if (!asked.has(key)) this.latest.delete(key);
    for (const [key, query] of due) if (!this.running.has(key)) void this.ask(key, query);
  }

  private async ask(key: string, query: MetricQuery): Promise<void> {
    const { prometheus, shares, clock } = this.services;
    this.running.add(key);
    await shares.queries.run(this.tenant, 0, async () => {
      if (!this.wanted.has(key)) return;
      const askedAt = clock();
      const answer = (await prometheus?.ask(query)) ?? { lack: 'has no answer: PROMETHEUS_URL is not set' };
      this.latest.set(key, { ...answer, askedAt });
    });
    this.running.delete(key);
  }
}
