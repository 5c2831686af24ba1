// What the CRs share, and how much of it one namespace gets.

import { parseKey } from '../shared/api/address.ts';
import { FairShare, type Tenant } from '../shared/fair-share.ts';
import { Processor } from '../shared/processor.ts';
import { parseStraysKey } from './cache/ledger.ts';
import { MIB } from './memory.ts';

/** A pass that makes a small change is over within this time. */
export const SMALL_PASS_MS = 250;

/**
 * A request may begin while its namespace has fewer bytes than this in flight, and counts for at most this many. So one
 * namespace always stays under the total, which is twice this.
 */
export const MOST_REQUEST_BYTES = 2 * MIB;

/**
 * How many requests one CR sends at once. More requests finish a fan-out sooner, but other CRs' requests then queue
 * behind them in the API server. So a CR sends few while another CR's pass is young enough to be a small change.
 */
class Concurrency {
  private readonly startedAt = new Map<string, number>();

  constructor(private readonly workers: number) {}

  /** Returns the function to call when the pass has ended. */
  notePass(key: string): () => void {
    this.startedAt.set(key, performance.now());
    return () => void this.startedAt.delete(key);
  }

  /**
   * How many requests the CR may send at once. Some workers are left for other CRs, in case this CR's requests all
   * hang.
   */
  of(key: string): number {
    const since = performance.now() - SMALL_PASS_MS;
    for (const [other, time] of this.startedAt) if (other !== key && time > since) return Math.ceil(this.workers / 8);
    return Math.ceil((this.workers * 3) / 4);
  }
}

/** Takes a key in the queue. */
export function tenantOf(key: string): Tenant {
  return { namespace: parseStraysKey(key)?.namespace ?? parseKey(key)?.namespace ?? '', key };
}

export interface Shares {
  /** The bytes are what a pass holds in memory. */
  passes: FairShare;
  /** The bytes are about what a request and its reply take, for us and for the API server. */
  requests: FairShare;
  concurrency: Concurrency;
  /** Queries to Prometheus. */
  queries: FairShare;
  processor: Processor;
}

export function createShares(workers: number): Shares {
  return {
    passes: new FairShare({
      total: { count: 64, bytes: 32 * MIB },
      perNamespace: { count: 16, bytes: 16 * MIB },
      smallBytes: MIB,
    }),
    requests: new FairShare({
      total: { count: workers, bytes: 2 * MOST_REQUEST_BYTES },
      perNamespace: { count: Math.ceil((workers * 7) / 8), bytes: MOST_REQUEST_BYTES },
      smallBytes: 16 * 1024,
      guaranteesEqualPart: true,
    }),
    concurrency: new Concurrency(workers),
    queries: new FairShare({ total: { count: 16, bytes: 1 }, perNamespace: { count: 8, bytes: 1 }, smallBytes: 0 }),
    processor: new Processor(),
  };
}
