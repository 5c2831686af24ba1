// The first step of a pass: everything that it reads.

import { hash } from 'node:crypto';
import {
  type ClusterView,
  type Decision,
  FAILURE_KEY,
  findTargets,
  NO_WORKLOADS,
  newlyRevoked,
  type Observed,
  ownContent,
  type Place,
  PlanCache,
  placesToRead,
  prepareToPlan,
  type Reading,
  revisionAddress,
  revisionsToRead,
  revokedAddress,
  type SourceContent,
  type State,
  servedContent,
  type Workload,
  withFollowedRevocation,
  workloadsToRead,
} from '../../core/index.ts';
import { keyOf } from '../../shared/api/address.ts';
import { steeringOf } from '../../shared/api/approval.ts';
import { allowsRestarts } from '../../shared/api/consent.ts';
import { concernsWorkloads, type Intent } from '../../shared/api/intent.ts';
import { SYSTEM_NAMESPACE } from '../../shared/api/publication.ts';
import { mayPullIn, type Target } from '../../shared/api/targets.ts';
import { mayHaveLostTarget } from '../early-pass.ts';
import { narrowedTo } from '../focus.ts';
import { MIB } from '../memory.ts';
import type { Pass } from '../pass.ts';
import type { Requests } from '../requests.ts';
import { type Resource, Superseded } from '../resource.ts';
import type { Services } from '../services.ts';
import type { StraySorter } from '../strays.ts';
import type { AuthorCheck } from './author-check.ts';
import type { Claims } from './claims.ts';
import type { Copies, CopyReader } from './copies.ts';
import type { Samples } from './samples.ts';
import type { SourceReader } from './sources.ts';
import { EarlierLists, WorkloadReader } from './workloads.ts';

export interface Observations extends Observed, Copies {
  /** Set while a copy at a dropped target may exist, and cannot be found yet. */
  mayHaveLeftovers: boolean;
  /** The namespaces that may pull from the CR, and whose stubs the caches may lack. */
  stubsIgnoredIn: readonly string[];
}

/** With less in memory than this, a CR is planned in a few milliseconds. */
const QUICKLY_PLANNED_BYTES = MIB / 4;

/** What a Target and its entry in a map take, besides the key. */
const TARGET_BYTES = 128;

function bytesOf(targets: Iterable<Target>): number {
  let bytes = 0;
  for (const { key } of targets) bytes += TARGET_BYTES + key.length;
  return bytes;
}

/** Reads for one CR, and remembers between passes what need not be read again. */
export class Observer {
  private generation: number | undefined;
  /** Identifies the content and the inherited metadata that the last pass wanted. */
  private wanted: string | undefined;
  private planCache: WeakRef<PlanCache> | undefined;
  private observedAt = Number.POSITIVE_INFINITY;
  /** The version of the source that the spec was last confirmed for. */
  private confirmed: { version: string | undefined } | undefined;
  private readonly listedEarlier = new EarlierLists();
  /** Whether the last decision depended on `listedEarlier`, so that those lists must expire from time to time. */
  private awaitsConsumers = false;
  /** Unset before the first pass, which alone can compare the targets with the status of an earlier leader. */
  private hasLostTarget: boolean | undefined;
  private retry: string | undefined;
  private revoked: number | undefined;

  constructor(
    private readonly services: Pick<Services, 'client' | 'caches' | 'revisionKey'>,
    private readonly requests: Requests,
    private readonly sources: SourceReader,
    private readonly copies: CopyReader,
    private readonly strays: StraySorter,
    private readonly claims: Claims,
    private readonly author: AuthorCheck,
    private readonly samples: Pick<Samples, 'latest'>,
    private readonly done: ReadonlySet<string>,
    private readonly onNewContent: () => void,
  ) {}

  /** `only` limits the observation to the targets in those namespaces. */
  async observe(
    pass: Pass,
    resource: Resource,
    intent: Intent,
    state: State | undefined,
    now: number,
    only: ReadonlySet<string> | undefined,
  ): Promise<Observations> {
    const { caches, revisionKey } = this.services;
    const { requests } = this;
    const { policy } = caches.view;
    const steering = withFollowedRevocation(
      steeringOf(resource.declaration.object.metadata.annotations),
      state?.revisions,
    );
    const revisions = revisionsToRead(intent, state?.revisions, steering).map((revision) => ({
      revision,
      address: revisionAddress(policy.productNamespace, intent.owner, revision),
    }));

    const revoked = intent.isGenerated ? revokedAddress(policy.productNamespace, intent.owner) : undefined;

    this.noticeSpec(resource);
    this.noticeRevocation(resource, state && newlyRevoked(steering, state.revisions));
    const { view, targets } = await this.claimTargets(pass, resource, intent, only);
    const { key } = resource.declaration;
    const { sources, keys } = await this.sources.readAll(pass, intent, state?.revisions);
    if (!only) this.claims.claimSources(intent, targets, keys);
    const contents = {
      view,
      sources,
      steering,
      lastSeen: resource.status,
      revisions: new Map<number, Reading>(),
      revoked: revoked && (await this.sources.read(pass, revoked, FAILURE_KEY.readRevoked)),
      failures: requests.backoffs.all,
      done: this.done,
      fingerprint: (checksum: string): string => revisionKey.fingerprint(intent.owner.uid, checksum),
    } as const;
    for (const { revision, address } of revisions)
      contents.revisions.set(revision, await this.sources.read(pass, address, FAILURE_KEY.readRevision(revision)));
    view.author = await this.author.run(resource, { intent, view, sources, targets });
    const own = await requests.compute(() => ownContent(intent, contents, now));
    const content = await requests.compute(() => servedContent(intent, contents, state, now));
    // A payload that was built from the sources, and is not simply a source's content, takes memory of its own.
    if (own.payload && !own.read.some(({ document }) => document.content === own.payload))
      pass.keep(own.payload, 2 * own.payload.size);
    if (content.payload) pass.keep(content.payload, 0);
    await this.noticeSource(resource, content);

    const { isComplete } = caches;
    const leftovers = await this.strays.sort({ intent, view, now }, resource.status, targets);
    const stored = revisions.map(({ address }) => keyOf(address));
    const addresses = new Set([...targets.keys(), ...leftovers, ...keys, ...stored]);
    if (revoked) addresses.add(keyOf(revoked));
    caches.interests[only ? 'add' : 'replace'](key, addresses);
    if (isComplete && !only) this.strays.noteWholePass();
    // Read the copies also when the source lacks a key that the spec lists, since only the copies show whether the key
    // was ever delivered.
    const mayServe = content.payload !== undefined || (own.payload?.missingKeys.length ?? 0) > 0;
    const sorted = this.strays.withSortedOnly(view);
    const places = placesToRead(intent, sorted, targets, mayServe);
    const copies = await this.copies.read(pass, sorted, places, this.guessAtEmpty(intent, view, state, now));

    this.hasLostTarget ??= !isComplete && mayHaveLostTarget(resource, targets, copies.view);

    const mayHaveLeftovers = this.hasLostTarget && !isComplete;
    const observed = {
      ...contents,
      ...copies,
      mayHaveLeftovers,
      stubsIgnoredIn: intent.reach.pulls ? await requests.compute(() => this.stubsIgnoredIn(intent, view)) : [],
      samples: this.samples.latest,
      workloads: NO_WORKLOADS,
    };
    const hasWaveGlobs = intent.strategy.waves.some((wave) => wave.namespaces);
    if (pass.memory.bytes > QUICKLY_PLANNED_BYTES || content.payload?.slots.length || hasWaveGlobs)
      await requests.computeEach([...targets.values()], prepareToPlan({ intent, view: copies.view, now }, content));
    if (concernsWorkloads(intent.strategy))
      observed.workloads = await this.readWorkloads(resource, intent, observed, state, places, now);
    // The reads were cut short, and the status must not blame the copies for that.
    if (requests.isStopping) throw new Superseded();
    return observed;
  }

  /** Makes the next pass read the sources and the targets from the API server. */
  resync(ownerKey: string): void {
    const { caches } = this.services;
    caches.distrustSources(ownerKey);
    this.author.resync();
    for (const address of caches.interests.addressesOf(ownerKey)) caches.ledger.distrust(address);
    this.listedEarlier.clear();
  }

  private viewFor(pass: Pass): ClusterView {
    const { caches, revisionKey } = this.services;
    const { copyQuota } = caches;
    const cache = this.planCache?.deref() ?? new PlanCache();
    this.planCache = new WeakRef(cache);
    pass.keep(cache, 0);
    const { isComplete } = caches;
    const roomForCopies: ClusterView['roomForCopies'] =
      copyQuota &&
      ((namespace) => (isComplete ? copyQuota.roomFor({ ...this.requests.tenant, namespace }) : 'unknown'));
    const clusterId = caches.namespaces.all.get(SYSTEM_NAMESPACE)?.uid;
    return { ...caches.view, cache, clusterId, revisionKey, roomForCopies };
  }

  /** The targets that the CR has room for, and a view that names the others. */
  private async claimTargets(
    pass: Pass,
    resource: Resource,
    intent: Intent,
    only: ReadonlySet<string> | undefined,
  ): Promise<{ view: ClusterView; targets: ReadonlyMap<string, Target> }> {
    const whole = this.viewFor(pass);
    const view = only ? narrowedTo(new Set([...only, intent.owner.namespace]), whole) : whole;
    try {
      const targets = await this.findTargets(pass, intent, view);
      const { claims } = this;
      const { served, overQuota } = only
        ? claims.claimNewAmong(targets)
        : claims.claimTargets(intent, resource.status, targets);
      if (overQuota) pass.count(bytesOf(overQuota.values()));
      return { view: { ...view, overQuota }, targets: served };
    } catch (error) {
      // The cache outlives the pass, and no quota covers the targets in it.
      view.cache.forgetTargets(intent);
      throw error;
    }
  }

  /**
   * A thousand globs can ask for millions of copies, so the search ends once there are too many to serve. The matches
   * count towards the pass's memory, since no quota covers them yet.
   */
  private async findTargets(pass: Pass, intent: Intent, view: ClusterView): Promise<Map<string, Target>> {
    const { annotations, quotas } = this.services.caches;
    if (intent.reach.pulls) await annotations.fill();
    const most = quotas.mostTargets;
    const finder = view.cache.targetsOf(intent, view.policy);
    let found = 0;
    const unmatched = await this.requests.compute(() => finder.unmatched(view.namespaces));
    await this.requests.computeEach(unmatched, (namespace) => {
      const matches = finder.match(namespace);
      if (matches.length > 0) pass.count(bytesOf(matches));
      return (found += matches.length) <= most;
    });
    return this.requests.compute(() => findTargets(intent, view, most));
  }

  private stubsIgnoredIn(intent: Intent, { namespaces, policy }: ClusterView): string[] {
    return [...this.services.caches.quotas.entries.exceededIn].filter((name) => {
      const namespace = namespaces.get(name);
      return namespace && mayPullIn(intent, namespace, policy);
    });
  }

  /**
   * Picks the places that are assumed to be empty: a namespace that was made since the last pass gets its copy without
   * a read first. If the creation is refused, the next pass reads the place.
   */
  private guessAtEmpty(
    intent: Intent,
    view: ClusterView,
    state: State | undefined,
    now: number,
  ): (place: Place) => boolean {
    const since = this.observedAt;
    this.observedAt = now;
    const createsAtOnce = state?.rollout.stage.name === 'Complete' && intent.creates && !intent.suspended;
    return ({ namespace }) => createsAtOnce && (view.namespaces.get(namespace)?.createdAt ?? 0) > since;
  }

  // The spec and the source come by separate watches, and either watch can lag. So when the spec has changed the source
  // is read from the API server, and the reverse. Users rely on that order: they suspend or filter and then edit the
  // source, or mend the source and then resume.

  private noticeSpec({ declaration, status }: Resource): void {
    const { generation } = declaration.object.metadata;
    const before = this.generation ?? status.observedGeneration ?? -1;
    this.generation = generation;
    // A new CR does not count as an edit, so a thousand new mirrors still share one read of their source.
    if (before <= 0 || before === generation) return;
    this.services.caches.distrustSources(declaration.key);
    this.listedEarlier.clear();
  }

  /**
   * After a revocation, reads every copy again. The status will say which copies still hold the revoked value, and must
   * not rest on a watch that may lag.
   */
  private noticeRevocation({ declaration }: Resource, revoked: number | undefined): void {
    if (revoked !== undefined && revoked !== this.revoked) this.resync(declaration.key);
    this.revoked = revoked;
  }

  private async noticeSource(
    resource: Resource,
    { version: local, read, payload, inherited }: SourceContent,
  ): Promise<void> {
    const { observedSourceVersion, sources = [] } = resource.status;
    const pulled = read.flatMap(({ source, document }) => (source.upstream ? [document.metadata.resourceVersion] : []));
    const stored = sources.flatMap(({ upstream, resourceVersion }) => (upstream ? resourceVersion : []));
    const version = [local, ...pulled].join();
    this.confirmed ??= { version: [observedSourceVersion, ...stored].join() };
    if (version !== this.confirmed.version) await resource.confirm();
    this.confirmed = { version };
    const wanted = payload && hash('sha256', JSON.stringify([payload.checksum, inherited]));
    if (!wanted || wanted === this.wanted) return;
    this.wanted = wanted;
    this.listedEarlier.clear();
    this.onNewContent();
  }

  /**
   * Reads workloads in rounds, since which are needed depends on those already read. For example, the next batch's
   * workloads are needed only once the last batch's are healthy.
   */
  private async readWorkloads(
    resource: Resource,
    intent: Intent,
    observed: Observed,
    state: State | undefined,
    places: readonly Place[],
    now: number,
  ): Promise<WorkloadReader> {
    const { listedEarlier, requests } = this;
    if (observed.steering.retry !== this.retry) listedEarlier.clear();
    this.retry = observed.steering.retry;
    if (this.awaitsConsumers) listedEarlier.expire(now);
    const copies = new Set(places.map(({ key }) => key));
    const isGated = intent.strategy.gate !== undefined;
    const isCopy = (key: string): boolean => copies.has(key);
    const vet = (workload: Workload): Promise<Workload> => this.author.vet(resource, { ...observed, intent }, workload);
    const workloads = new WorkloadReader(
      this.services.client,
      requests,
      isGated,
      isCopy,
      listedEarlier.byNamespace,
      vet,
    );
    while (!requests.isStopping) {
      const wanted = await requests.compute(() => workloadsToRead(intent, { ...observed, workloads }, state, now));
      if (!wanted) break;
      await workloads.fetch(wanted.reads, wanted.revision);
    }
    listedEarlier.add(workloads.listed, now);
    return workloads;
  }

  /**
   * Unless a gate still needs the earlier lists of consumers, keeps only those of namespaces that allow no restarts.
   * The warning about such namespaces is built from them.
   */
  noteDecision(intent: Intent, { nextState, report }: Decision): void {
    const { namespaces, policy } = this.services.caches.view;
    const isAtRest = nextState?.rollout.stage.name === 'Complete' && !report.refused?.size;
    this.awaitsConsumers = intent.strategy.gate !== undefined && !isAtRest;
    if (this.awaitsConsumers) return;
    this.listedEarlier.keepOnly((name) => {
      const namespace = namespaces.get(name);
      return namespace !== undefined && !allowsRestarts(intent, namespace, policy);
    });
  }
}
