// Parses certificates in the background, so that the copies of a TLS Secret neither wait for the child process nor fail
// when the child fails.

import { LRUCache } from 'lru-cache';
import { type Expiry, type ExpiryQuestion, READ_EXPIRY } from '../../core/index.ts';
import { JobOutcome, TooCostly } from '../../shared/api/job.ts';
import { messageOf } from '../../shared/errors.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import { sleep } from '../../shared/time.ts';
import { MIB } from '../memory.ts';
import type { Services } from '../services.ts';

const RETRY_MS = 30_000;
/**
 * How many bytes of certificates one namespace may have waiting for the child process. A tenant can make certificates
 * faster than they are parsed.
 */
const MOST_WAITING_BYTES = MIB;
const BYTES_PER_QUESTION = 1024;

/** Shared by all CRs, so that a thousand mirrors of one Secret need one job. */
export class Expiries {
  /** A bounded cache is enough, since an answer is needed only until the CRs have stored it in their status. */
  private readonly answers = new LRUCache<string, Expiry | TooCostly>({ max: 4096 });
  /** By question, the keys of the CRs that wait for its answer. */
  private readonly waiting = new Map<string, Set<string>>();
  /**
   * By namespace: the number and size of the waiting questions, and the CRs that found no room. Those CRs get a pass
   * once the backlog is empty.
   */
  private readonly backlogs = new Map<string, { count: number; bytes: number; turnedAway: Set<string> }>();

  constructor(
    private readonly services: Pick<Services, 'shares' | 'caches' | 'log'>,
    private readonly term: AbortSignal,
  ) {}

  answerTo({ id }: ExpiryQuestion): Expiry | TooCostly | undefined {
    const answer = this.answers.get(id);
    return answer instanceof TooCostly && answer.isExpired ? undefined : answer;
  }

  /** Starts parsing, and queues a pass for the CR once there is an answer. */
  askFor(tenant: Tenant, question: ExpiryQuestion): void {
    const waiting = this.waiting.get(question.id);
    if (waiting) return void waiting.add(tenant.key);
    if (this.answerTo(question)) return this.services.caches.onTouch?.(tenant.key);
    const backlog = this.backlogs.get(tenant.namespace) ?? { count: 0, bytes: 0, turnedAway: new Set<string>() };
    if (backlog.bytes >= MOST_WAITING_BYTES) return void backlog.turnedAway.add(tenant.key);
    const values = question.values();
    this.waiting.set(question.id, new Set([tenant.key]));
    this.backlogs.set(tenant.namespace, backlog);
    backlog.count++;
    backlog.bytes += values.reduce((sum, { length }) => sum + length, BYTES_PER_QUESTION);
    void this.ask(tenant, question.id, values).then(() => {
      if (--backlog.count > 0) return;
      this.backlogs.delete(tenant.namespace);
      for (const key of backlog.turnedAway) this.services.caches.onTouch?.(key);
    });
  }

  private async ask(tenant: Tenant, id: string, values: readonly Buffer[]): Promise<void> {
    const { shares, caches, log } = this.services;
    const outcome = new JobOutcome(READ_EXPIRY, () => false);
    const read = (): Expiry | TooCostly => outcome.get(() => values, { isolatesJobs: true });
    try {
      this.answers.set(id, await shares.processor.run(tenant, read, this.term));
    } catch (error) {
      if (!this.term.aborted)
        log.warn({ owner: tenant.key, error: messageOf(error) }, 'cannot read when the certificates expire');
      await sleep(RETRY_MS, this.term);
    }
    const waiting = this.waiting.get(id) ?? [];
    this.waiting.delete(id);
    for (const key of waiting) caches.onTouch?.(key);
  }
}
