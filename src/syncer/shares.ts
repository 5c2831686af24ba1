// What the CRs share, and how much of it one namespace gets.
import { FairShare } from '../shared/fair-share.ts';
import { Processor } from '../shared/processor.ts';
import { MIB } from './memory.ts';

export interface Shares {
  /** The bytes are what a pass holds in memory. */
  passes: FairShare;
  /** The bytes are about what a request and its reply take, for us and for the API server. */
  requests: FairShare;
  /** How many requests one CR sends side by side. The rest are left to others, in case these all hang. */
  requestsPerCR: number;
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
      total: { count: workers, bytes: 8 * MIB },
      perNamespace: { count: Math.ceil((workers * 7) / 8), bytes: 2 * MIB },
      smallBytes: 16 * 1024,
    }),
    requestsPerCR: Math.ceil((workers * 3) / 4),
    processor: new Processor(),
  };
}
