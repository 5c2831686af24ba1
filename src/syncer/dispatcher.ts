import { authorizationIn, type Declaration, type Explanation, unknownContent } from '../core/index.ts';
import { type Reference } from '../shared/api/address.ts';
import type { Intent } from '../shared/api/intent.ts';
import { describeCostlyPatterns, laterProblems } from '../shared/api/interpret.ts';
import { TooCostly } from '../shared/api/job.ts';
import { parseOwner } from '../shared/api/kinds/index.ts';
import { listSome } from '../shared/api/names.ts';
import { describeProblem, isRecord, type Problem } from '../shared/api/schema.ts';
import { retainsCertificates, upstreamSources } from '../shared/api/sources.ts';
import type { Turn } from '../shared/fair-share.ts';
import { NEVER, sleep } from '../shared/time.ts';
import { TokenBucket } from '../shared/token-bucket.ts';
import { Applier } from './apply/applier.ts';
import { CopyChanger } from './apply/copies.ts';
import { parseStraysKey } from './cache/ledger.ts';
import { CleanUp } from './clean-up.ts';
import { earlyPassAt, mayPassEarly, TooEarly } from './early-pass.ts';
import { Focus } from './focus.ts';
import { type Ending, type Generation, Generator } from './generator.ts';
import { NotLeader } from './leadership.ts';
import { ifInMemory, MIB } from './memory.ts';
import { AuthorCheck } from './observe/author-check.ts';
import { Claims, TooManyTargets } from './observe/claims.ts';
import { CopyReader } from './observe/copies.ts';
import { Expiries } from './observe/expiries.ts';
import { Observer } from './observe/observer.ts';
import { Samples } from './observe/samples.ts';
import { SourceReader } from './observe/sources.ts';
import type { Pass } from './pass.ts';
import { type Parts, reconcile } from './reconcile.ts';
import { AwaitsRenewals, Renewals } from './renewals.ts';
import { Reporter } from './report/reporter.ts';
import { Requests } from './requests.ts';
import { Resource, Superseded } from './resource.ts';
import { Backoffs } from './retry/backoffs.ts';
import { Fights } from './retry/fights.ts';
import { HangingWrites } from './retry/hanging.ts';
import type { Services } from './services.ts';
import { tenantOf } from './shares.ts';
import { StraySorter } from './strays.ts';

/**
 * Limits the passes for a source that changes fast: after a burst of five, two a second. Each pass takes the latest
 * version.
 */
const SOURCE_CHANGES = { perSecond: 2, burst: 5 };

/**
 * How often a CR that is TooCostly or has TooManyTargets is tried again, since a tenant can have thousands of those. The
 * job runner remembers for an hour which inputs were too costly, so most of these tries run no job.
 */
const FROZEN_RETRY_MS = 300_000;

const RENEWALS_POLL_MS = 1000;

function invalidSpec(problems: readonly Problem[]): Explanation {
  return { reason: 'InvalidSpec', message: listSome(problems.map(describeProblem), 10) };
}

function nextLookAt(reason: string | undefined, now: number): number {
  return reason === 'TooCostly' ? now + FROZEN_RETRY_MS : NEVER;
}

/** What is kept for one CR between passes. All of it is in memory only, and is safe to lose. */
interface Worker extends Parts {
  uid: string | undefined;
  generator: Generator;
  author: AuthorCheck;
  cleanUp: CleanUp;
  strays: StraySorter;
  /** Makes every retry due at once. Called for a new spec or new content, which may fix whatever failed. */
  retryAll(): void;
  generation: number | undefined;
  resyncedAt: number;
  /** The memory that the CR's last pass held. */
  bytes: number;
  sourceVersion: string | undefined;
  sourceChanges: TokenBucket;
  /** Whether revisions may be left in the cluster if the CR goes without its finalizer. */
  hadHistory: boolean;
}

/** Takes the key of a CR or of its strays, never an event, and picks the kind of pass that is needed. */
export class Dispatcher {
  private readonly workers = new Map<string, Worker>();
  private readonly expiries: Expiries;
  private readonly leadingSince: number;
  private readonly renewals: Renewals;
  /** Shared by all strays' workers, since an idle worker is forgotten and would lose its count. */
  private readonly fightsOverStrays: Fights;

  constructor(
    private readonly services: Services,
    private readonly term: AbortSignal,
  ) {
    this.expiries = new Expiries(services, term);
    this.leadingSince = services.clock();
    this.renewals = new Renewals(services.caches, services.clock);
    this.fightsOverStrays = new Fights(services.settings.retry.maxMs, services.clock);
  }

  noteNews(key: string, namespace: string): void {
    const worker = this.workers.get(key);
    // No pass over only a few namespaces if there is a quota, which needs a count of all targets. Nor for a large CR,
    // since that pass would let the CR's other copies drop out of memory.
    if (worker && !worker.copyQuota && worker.bytes < MIB) worker.focus.note(namespace);
  }

  /** Resolves when the CR may have a pass. */
  async turnFor(key: string): Promise<Turn> {
    const { caches, shares } = this.services;
    const worker = this.workers.get(key);
    if (worker && worker.sourceVersion !== caches.sourceVersionOf(key)) {
      const waitMs = worker.sourceChanges.reserve();
      if (waitMs > 0) await sleep(waitMs, this.term);
    }
    return shares.passes.take(tenantOf(key), worker?.bytes ?? caches.resources.all.get(key)?.bytes ?? 0);
  }

  /** Returns when the key is next due. */
  async reconcile(key: string, pass: Pass): Promise<number> {
    const { client, caches, clock } = this.services;
    const strays = parseStraysKey(key);
    const ownerKey = strays?.ownerKey ?? key;
    const named = parseOwner(ownerKey);
    if (!named) return NEVER;
    const earliest = caches.isComplete ? 0 : earlyPassAt(caches.resources, key, this.leadingSince);
    if (earliest > clock()) return earliest;
    if (this.renewals.holdsBack(key)) return clock() + RENEWALS_POLL_MS;
    const declaration = await caches.resources.load(ownerKey);
    if (!caches.isComplete && !mayPassEarly(declaration)) return NEVER;
    const worker = await this.workerFor(key, named.owner, strays ? undefined : declaration);
    const resource = declaration && new Resource(client, caches.resources, declaration);
    worker.sourceVersion = caches.sourceVersionOf(key);
    const notePassEnd = this.services.shares.concurrency.notePass(key);
    const own = strays ? undefined : resource;
    let isCutShort = false;
    try {
      if (own) return await this.reconcileDeclared(pass, own, worker, await worker.generator.run(pass, declaration));
      const nextAt = strays
        ? await worker.cleanUp.removeStrays(pass, named.kind, named.owner, resource)
        : await this.reconcileAbsent(pass, named.owner, worker);
      if (nextAt === NEVER) this.forget(key);
      return nextAt;
    } catch (error) {
      if (error instanceof AwaitsRenewals) return clock() + RENEWALS_POLL_MS;
      isCutShort = error instanceof Superseded || error instanceof TooEarly;
      if (isCutShort) return error instanceof Superseded ? clock() : NEVER;
      const canReport = own && !(error instanceof NotLeader) && !this.term.aborted;
      if (canReport) await worker.reporter.storeFailure(own, error).catch(() => undefined);
      throw error;
    } finally {
      notePassEnd();
      if (!isCutShort) this.renewals.noteDone(key);
      if (this.workers.has(key)) this.keepInMemory(worker, pass);
    }
  }

  sweepRevisions(): Promise<void> {
    const uids = new Set([...this.services.caches.resources.all.values()].map(({ owner }) => owner.uid));
    return this.services.revisions.sweep((uid) => uids.has(uid));
  }

  private async reconcileAbsent(pass: Pass, owner: Reference, worker: Worker): Promise<number> {
    const { copyQuota, resources } = this.services.caches;
    const { tenant } = worker.requests;
    const generated = await worker.generator.run(pass, undefined);
    copyQuota?.note(tenant);
    if (generated?.frozenBy) return this.whileFrozen(pass, owner, undefined, worker, generated);
    if (resources.all.has(tenant.key)) throw new Superseded();
    worker.strays.setAllApart();
    return NEVER;
  }

  private async reconcileDeclared(
    pass: Pass,
    resource: Resource,
    worker: Worker,
    generated: Generation | undefined,
  ): Promise<number> {
    const { key, owner, intent, problems, object } = resource.declaration;
    const { resources, copyQuota } = this.services.caches;
    pass.keep(resource.declaration, resources.all.get(key)?.bytes ?? 0);
    if (!intent || object.metadata.deletionTimestamp) copyQuota?.note(worker.requests.tenant);
    // A deletion raises the generation too.
    if (worker.generation !== object.metadata.generation) worker.retryAll();
    worker.generation = object.metadata.generation;
    const { clock, upstreams } = this.services;
    const finalize = (ending: Ending): Promise<number> => {
      worker.strays.sortOnDeletion();
      return worker.cleanUp.finalize(pass, resource, ending);
    };
    const freeze = async (frozenBy: Explanation): Promise<number> => {
      // Without a spec to follow, the copies of a deleted CR are only released.
      if (object.metadata.deletionTimestamp)
        return finalize(generated?.ending === 'touch nothing' ? 'touch nothing' : 'release');
      const [content, plan] = [unknownContent(frozenBy), { targets: [], leftovers: [] }];
      await worker.reporter.store(resource, { intent, content, plan, state: undefined, failures: new Map() });
      return this.whileFrozen(pass, owner, resource, worker, { ...generated, frozenBy });
    };
    if (!intent || generated?.frozenBy) return freeze(generated?.frozenBy ?? invalidSpec(problems));
    try {
      const ofPatterns = await worker.requests
        .compute(() => laterProblems(intent))
        .catch((error: unknown) => {
          // Clean-up finds copies by their markers and not by patterns. So a deleted CR can follow its deletion policy
          // even if its patterns are too costly.
          if (error instanceof TooCostly && object.metadata.deletionTimestamp) return [];
          throw error;
        });
      if (ofPatterns.length > 0) return await freeze(invalidSpec(ofPatterns));
      if (object.metadata.deletionTimestamp) return await finalize(generated?.ending ?? 'follow the policy');
      await resource.setFinalizer(true);
      const pulled = upstreams.read(worker.requests.tenant, upstreamSources(intent));
      if (typeof pulled === 'number') return pulled;
      pass.fromUpstreams = pulled;
      const resyncAt = this.resyncIfDue(key, intent, worker);
      const nextAt = await reconcile(worker, pass, resource, intent, clock());
      const stall = resource.status.conditions?.find(({ type }) => type === 'Stalled');
      return Math.min(nextAt, resyncAt, worker.author.dueAt, nextLookAt(stall?.reason, clock()));
    } catch (error) {
      if (error instanceof TooManyTargets) {
        await worker.reporter.storeFailure(resource, error);
        return this.whileFrozen(pass, owner, resource, worker, { retryAt: clock() + FROZEN_RETRY_MS });
      }
      if (!(error instanceof TooCostly)) throw error;
      return freeze({ reason: 'TooCostly', message: describeCostlyPatterns(error) });
    }
  }

  /** Honours withdrawals of consent while the copies are otherwise frozen. Returns when the next pass is due. */
  private async whileFrozen(
    pass: Pass,
    owner: Reference,
    resource: Resource | undefined,
    worker: Worker,
    { frozenBy, retryAt = NEVER }: Pick<Generation, 'frozenBy' | 'retryAt'>,
  ): Promise<number> {
    const { settings, clock } = this.services;
    const spec = resource?.declaration.object.spec;
    const authorization = resource
      ? isRecord(spec) && spec.authorization
      : authorizationIn(owner.namespace, settings.policy);
    const resumeAt = authorization === 'consent' ? await worker.cleanUp.releaseWithdrawn(pass, owner, resource) : NEVER;
    return Math.min(resumeAt, retryAt, nextLookAt(frozenBy?.reason, clock()));
  }

  /** Returns when the next resync is due. */
  private resyncIfDue(key: string, intent: Intent, worker: Worker): number {
    const { settings, clock } = this.services;
    const periodMs = (intent.resyncSeconds ?? settings.resyncSeconds) * 1000 || NEVER;
    if (clock() >= worker.resyncedAt + periodMs) {
      // Up to a tenth early, so that CRs which started together drift apart.
      worker.resyncedAt = clock() - (Math.random() * periodMs) / 10;
      worker.observer.resync(key);
      this.services.upstreams.resync(key);
    }
    return worker.resyncedAt + periodMs;
  }

  private keepInMemory(worker: Worker, { memory }: Pass): void {
    const { resources, memoryBudget } = this.services.caches;
    const { tenant } = worker.requests;
    // Writing the status has cached a new version of the CR, which must be held too. It counts as 0 bytes, since it
    // shares its spec with the version that the pass held.
    const latest = ifInMemory(resources.all.get(tenant.key)?.declaration);
    if (latest) memory.add(latest, 0);
    worker.bytes = memory.bytes;
    memoryBudget.set(tenant, memory);
  }

  private forget(key: string): void {
    this.services.caches.memoryBudget.delete(tenantOf(key));
    this.services.caches.quotas.releaseTargets(tenantOf(key));
    this.services.caches.interests.replace(key, new Set());
    this.services.caches.selections.forget(key);
    this.services.upstreams.keepOnly(key, []);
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
    const intent = declaration?.intent;
    worker.hadHistory ||= declaration?.object.status?.rollout?.history !== undefined;
    worker.hadHistory ||= intent !== undefined && (intent.historyLimit > 0 || retainsCertificates(intent));
    return worker;
  }

  private createWorker(key: string, owner: Reference, uid: string | undefined): Worker {
    const { services, term } = this;
    const { settings, caches, metrics, clock } = services;
    const log = services.log.child({ owner: key });
    const [backoffs, fights, done] = [
      new Backoffs(settings.retry, clock),
      parseStraysKey(key) ? this.fightsOverStrays : new Fights(settings.retry.maxMs, clock),
      new Set<string>(),
    ];
    const hanging = new HangingWrites(services.backgroundWorkers, backoffs, () => caches.onTouch?.(key));
    const requests = new Requests(tenantOf(key), backoffs, fights, services.shares, term, metrics.errors, log);
    const copies = new CopyChanger(services, owner, requests, hanging, log);
    const reader = new CopyReader(caches, requests);
    const sources = new SourceReader(services, requests);
    const author = new AuthorCheck(services, requests);
    const samples = new Samples(services, requests.tenant);
    const reporter = new Reporter(services, requests.tenant, fights, log);
    const strays = new StraySorter(caches, requests);
    const claims = new Claims(caches, requests.tenant, this.renewals);
    const retryAll = (): void => {
      backoffs.expedite();
      fights.reset();
    };
    return {
      uid,
      observer: new Observer(services, requests, sources, reader, strays, claims, author, samples, done, retryAll),
      author,
      strays,
      applier: new Applier(services, requests, sources, copies, reporter, done, log),
      reporter,
      requests,
      samples,
      expiries: this.expiries,
      copyQuota: caches.copyQuota,
      focus: new Focus(),
      generator: new Generator(services, requests, sources),
      cleanUp: new CleanUp(services, requests, reader, copies, hanging, reporter),
      retryAll,
      generation: undefined,
      resyncedAt: clock(),
      bytes: 0,
      sourceVersion: undefined,
      sourceChanges: new TokenBucket(SOURCE_CHANGES.perSecond, SOURCE_CHANGES.burst),
      hadHistory: false,
    };
  }
}
