import { unknownContent } from '../../core/plan/source.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { parseOwner } from '../../shared/api/kinds/index.ts';
import { listSome } from '../../shared/api/names.ts';
import { describeProblem } from '../../shared/api/schema.ts';
import type { Logger } from '../../shared/logging.ts';
import { NEVER } from '../../shared/time.ts';
import type { Declaration } from '../cache/custom-resources.ts';
import { finalize, releaseOrphans } from './clean-up.ts';
import type { Context, Services } from './context.ts';
import { Failures } from './failures.ts';
import { ResourceRecord, Superseded } from './record.ts';
import { sync } from './sync.ts';

/** What is remembered of a CR between passes. All of it may be lost. */
interface Memory {
  uid: string | undefined;
  failures: Failures;
  log: Logger;
  resyncedAt: number;
  /** Whether revisions may be left in the cluster if the CR goes without its finalizer. */
  hadHistory: boolean;
}

/** Takes a CR's key, never an event, and brings the cluster one step nearer to what the CR asks for. */
export class Reconciler {
  private readonly memories = new Map<string, Memory>();

  constructor(
    private readonly services: Services,
    private readonly term: AbortSignal,
  ) {}

  /** Returns when the key is next due. */
  async reconcile(key: string, isTouched: () => boolean): Promise<number> {
    const declaration = this.services.caches.resources.all.get(key);
    const memory = await this.recall(key, declaration);
    const context = {
      ...this.services,
      failures: memory.failures,
      log: memory.log,
      isTouched,
      isStopping: () => this.term.aborted,
    };
    try {
      return await (declaration
        ? this.reconcileDeclared(context, declaration, memory)
        : this.reconcileGone(context, key));
    } catch (error) {
      if (error instanceof Superseded) return context.clock();
      throw error;
    }
  }

  sweepRevisions(): Promise<void> {
    const uids = new Set([...this.services.caches.resources.all.values()].map(({ owner }) => owner.uid));
    return this.services.history.sweep((uid) => uids.has(uid));
  }

  private async recall(key: string, declaration: Declaration | undefined): Promise<Memory> {
    const { settings, clock, log } = this.services;
    const uid = declaration?.owner.uid;
    let memory = this.memories.get(key);
    if (!memory || memory.uid !== uid) {
      if (memory?.hadHistory) await this.sweepRevisions();
      memory = {
        uid,
        failures: new Failures(settings.retry, clock),
        log: log.child({ owner: key }),
        resyncedAt: clock(),
        hadHistory: false,
      };
      this.memories.set(key, memory);
    }
    memory.hadHistory ||= Boolean(declaration?.intent?.historyLimit);
    return memory;
  }

  private async reconcileDeclared(context: Context, declaration: Declaration, memory: Memory): Promise<number> {
    const { intent, problems, object } = declaration;
    const record = new ResourceRecord(context, declaration);
    // A deletion raises the generation too.
    context.failures.expediteOnChange('spec', object.metadata.generation);
    if (object.metadata.deletionTimestamp) return finalize(context, record);
    if (!intent) {
      const supply = unknownContent({ reason: 'InvalidSpec', message: listSome(problems.map(describeProblem), 10) });
      await record.report({
        intent,
        supply,
        plan: { targets: [], leftovers: [] },
        rollout: object.status?.rollout,
        failures: new Map(),
      });
      return NEVER;
    }
    await record.setFinalizer(true);
    const resyncAt = this.resyncIfDue(declaration.key, intent, memory);
    return Math.min(await sync(context, record, intent), resyncAt);
  }

  private async reconcileGone(context: Context, key: string): Promise<number> {
    const named = parseOwner(key);
    const nextAt = named ? await releaseOrphans(context, named.kind, named.owner) : NEVER;
    if (nextAt === NEVER) {
      context.caches.interests.replace(key, new Set());
      this.memories.delete(key);
    }
    return nextAt;
  }

  /** Has the source and the targets read again when the period is up. Returns when it is up next. */
  private resyncIfDue(key: string, intent: Intent, memory: Memory): number {
    const { caches, settings, clock } = this.services;
    const periodMs = (intent.resyncSeconds ?? settings.resyncSeconds) * 1000 || NEVER;
    if (clock() >= memory.resyncedAt + periodMs) {
      // Up to a tenth early, so that CRs which started together drift apart.
      memory.resyncedAt = clock() - (Math.random() * periodMs) / 10;
      caches.objects.distrust(intent.source);
      for (const address of caches.interests.addressesOf(key)) caches.ledger.distrust(address);
    }
    return memory.resyncedAt + periodMs;
  }
}
