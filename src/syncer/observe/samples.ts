import { type Decision, type MetricQuery, metricKey, type Sample } from '../../core/index.ts';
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

  askFor(metrics: Decision['metrics']): void {
    this.wanted = new Set(metrics.map(metricKey));
    for (const key of this.latest.keys()) if (!this.wanted.has(key)) this.latest.delete(key);
    for (const query of metrics)
      if (query.isDue && !this.running.has(metricKey(query))) void this.ask(metricKey(query), query);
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
