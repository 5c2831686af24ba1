import type { LimitFunction } from 'p-limit';
import type { Explanation } from '../../core/plan/verdict.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Logger } from '../../shared/logging.ts';
import type { Clock } from '../../shared/time.ts';
import type { Caches } from '../cache/caches.ts';
import type { Metrics } from '../metrics.ts';
import type { Fingerprinter } from '../revisions/fingerprint.ts';
import type { History } from '../revisions/history.ts';
import type { SyncerSettings } from '../settings.ts';
import type { Events } from '../status/events.ts';
import type { Workloads } from '../workloads/workloads.ts';
import type { Writer } from '../writer.ts';
import type { Failures } from './failures.ts';

/** What the leader works with. */
export interface Services {
  settings: SyncerSettings;
  client: KubeClient;
  caches: Caches;
  writer: Writer;
  history: History;
  workloads: Workloads;
  events: Events;
  metrics: Metrics;
  fingerprint: Fingerprinter;
  /** For retries of targets that hang. */
  slowLane: LimitFunction;
  clock: Clock;
  log: Logger;
}

/** What one reconcile of one CR works with. Its logger names the CR. */
export interface Context extends Services {
  failures: Failures;
  /** Whether something that concerns the CR has changed since this reconcile began. */
  isTouched: () => boolean;
  /** Whether this replica's term as leader is over. */
  isStopping: () => boolean;
}

/** Logs, counts and remembers a failed request about one object. */
export function noteFailure(
  { failures, metrics, log }: Context,
  key: string,
  explanation: Explanation,
  revision?: number,
): void {
  failures.record(key, explanation, revision);
  metrics.errors.inc({ reason: explanation.reason });
  log.warn({ object: key, reason: explanation.reason, error: explanation.message }, 'a request failed');
}

/**
 * Runs tasks side by side, and leaves an eighth of `WORKERS` to other CRs in case these all hang. It starts no more
 * once `shouldStop` says so, and waits for those it started.
 */
export async function withWorkers<Item>(
  { settings, isStopping }: Context,
  items: readonly Item[],
  task: (item: Item) => Promise<void>,
  shouldStop: () => boolean = () => false,
): Promise<void> {
  const remaining = items.values();
  const work = async (): Promise<void> => {
    for (const item of remaining) {
      if (isStopping()) return;
      await task(item);
      if (shouldStop()) return;
    }
  };
  const outcomes = await Promise.allSettled(
    Array.from({ length: Math.min(Math.ceil((settings.limits.concurrency * 7) / 8), items.length) }, work),
  );
  for (const outcome of outcomes) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}
