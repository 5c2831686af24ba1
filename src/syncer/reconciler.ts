import { type Declaration, unknownContent } from '../core/index.ts';
import type { Reference } from '../shared/api/address.ts';
import type { Intent } from '../shared/api/intent.ts';
import { parseOwner } from '../shared/api/kinds/index.ts';
import { listSome } from '../shared/api/names.ts';
import { describeProblem } from '../shared/api/schema.ts';
import { NEVER } from '../shared/time.ts';
import { Applier } from './apply/applier.ts';
import { CopyChanger } from './apply/copies.ts';
import { CleanUp } from './clean-up.ts';
import { NotLeader } from './leadership.ts';
import { Observer } from './observe/observer.ts';
import { reconcile, type Steps } from './reconcile.ts';
import { Reporter } from './report/reporter.ts';
import { Requests } from './requests.ts';
import { Resource, Superseded } from './resource.ts';
import { Backoffs } from './retry/backoffs.ts';
import { Fights } from './retry/fights.ts';
import { HangingWrites } from './retry/hanging.ts';
import type { Services } from './services.ts';

/** What is kept for one CR between passes. All that it remembers may be lost. */
interface Worker extends Steps {
  uid: string | undefined;
  cleanUp: CleanUp;
  /** A new spec or content may be the cure for what has failed, so nothing then waits out its backoff. */
  retryAll(): void;
  generation: number | undefined;
  resyncedAt: number;
  /** Whether revisions may be left in the cluster if the CR goes without its finalizer. */
  hadHistory: boolean;
}

/** Takes a CR's key, never an event, and picks the kind of pass that the CR needs. */
export class Reconciler {
  private readonly workers = new Map<string, Worker>();

  constructor(
    private readonly services: Services,
    private readonly term: AbortSignal,
  ) {}

  /** Returns when the key is next due. */
  async reconcile(key: string, isTouched: () => boolean): Promise<number> {
    const { client, caches, clock } = this.services;
    const named = parseOwner(key);
    if (!named) return NEVER;
    const declaration = caches.resources.all.get(key);
    const worker = await this.workerFor(key, named.owner, declaration);
    const resource = declaration && new Resource(client, caches.resources, declaration);
    try {
      if (resource) return await this.reconcileDeclared(resource, worker, isTouched);
      const nextAt = await worker.cleanUp.releaseOrphans(named.kind, named.owner);
      if (nextAt === NEVER) this.forget(key);
      return nextAt;
    } catch (error) {
      if (error instanceof Superseded) return clock();
      const canReport = resource && !(error instanceof NotLeader) && !this.term.aborted;
      if (canReport) await worker.reporter.storeFailure(resource, error).catch(() => undefined);
      throw error;
    }
  }

  sweepRevisions(): Promise<void> {
    const uids = new Set([...this.services.caches.resources.all.values()].map(({ owner }) => owner.uid));
    return this.services.revisions.sweep((uid) => uids.has(uid));
  }

  private async reconcileDeclared(resource: Resource, worker: Worker, isTouched: () => boolean): Promise<number> {
    const { key, intent, problems, object } = resource.declaration;
    // A deletion raises the generation too.
    if (worker.generation !== object.metadata.generation) worker.retryAll();
    worker.generation = object.metadata.generation;
    if (object.metadata.deletionTimestamp) return worker.cleanUp.finalize(resource);
    if (!intent) {
      const content = unknownContent({ reason: 'InvalidSpec', message: listSome(problems.map(describeProblem), 10) });
      const plan = { targets: [], leftovers: [] };
      await worker.reporter.store(resource, { intent, content, plan, rollout: undefined, failures: new Map() });
      return NEVER;
    }
    await resource.setFinalizer(true);
    const resyncAt = this.resyncIfDue(key, intent, worker);
    return Math.min(await reconcile(worker, resource, intent, this.services.clock(), isTouched), resyncAt);
  }

  /** Returns when the period is up next. */
  private resyncIfDue(key: string, intent: Intent, worker: Worker): number {
    const { settings, clock } = this.services;
    const periodMs = (intent.resyncSeconds ?? settings.resyncSeconds) * 1000 || NEVER;
    if (clock() >= worker.resyncedAt + periodMs) {
      // Up to a tenth early, so that CRs which started together drift apart.
      worker.resyncedAt = clock() - (Math.random() * periodMs) / 10;
      worker.observer.resync(key, intent);
    }
    return worker.resyncedAt + periodMs;
  }

  private forget(key: string): void {
    this.services.caches.interests.replace(key, new Set());
    this.workers.delete(key);
  }

  /** A CR that is made again under the same name starts with nothing remembered. */
  private async workerFor(key: string, owner: Reference, declaration: Declaration | undefined): Promise<Worker> {
    const uid = declaration?.owner.uid;
    let worker = this.workers.get(key);
    if (!worker || worker.uid !== uid) {
      if (worker?.hadHistory) await this.sweepRevisions();
      worker = this.createWorker(key, owner, uid);
      this.workers.set(key, worker);
    }
    worker.hadHistory ||= Boolean(declaration?.intent?.historyLimit);
    return worker;
  }

  private createWorker(key: string, owner: Reference, uid: string | undefined): Worker {
    const { services, term } = this;
    const { settings, caches, metrics, clock } = services;
    const log = services.log.child({ owner: key });
    const [backoffs, fights, done] = [
      new Backoffs(settings.retry, clock),
      new Fights(settings.retry.maxMs, clock),
      new Set<string>(),
    ];
    const hanging = new HangingWrites(services.backgroundWorkers, backoffs, () => caches.onTouch?.(key));
    const requests = new Requests(backoffs, fights, settings.limits.concurrency, term, metrics.errors, log);
    const copies = new CopyChanger(services, owner, requests, hanging, log);
    const reporter = new Reporter(services, fights, log);
    const retryAll = (): void => {
      backoffs.expedite();
      fights.reset();
    };
    return {
      uid,
      observer: new Observer(services, requests, done, retryAll),
      applier: new Applier(services, requests, copies, reporter, done, log),
      reporter,
      cleanUp: new CleanUp(services, requests, copies, hanging, reporter),
      retryAll,
      generation: undefined,
      resyncedAt: clock(),
      hadHistory: false,
    };
  }
}
