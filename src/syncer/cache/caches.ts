import { isDeepStrictEqual } from 'node:util';
import type { ClusterView } from '../../core/index.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { type Namespace, pickedNames, picksNamespaces } from '../../shared/api/targets.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { isNewer } from '../../shared/kube/objects.ts';
import { SLOW_LIST_MS, type Watching } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import { NamespaceCache } from '../../shared/namespace-cache.ts';
import type { Processor } from '../../shared/processor.ts';
import type { Policy } from '../../shared/settings.ts';
import { type Clock, sleep } from '../../shared/time.ts';
import { TooEarly } from '../early-pass.ts';
import { MemoryBudget } from '../memory.ts';
import { AnnotationIndex, type AnnotationListener } from './annotations.ts';
import { CopyQuota } from './copy-quota.ts';
import { asksTheSame, CustomResourceCache, type Summary } from './custom-resources.ts';
import { Interests } from './interests.ts';
import { Ledger, type LedgerListener } from './ledger.ts';
import { MemoryQuotas } from './memory-quotas.ts';
import { ObjectCache, type ObjectListener } from './objects.ts';
import { Selections } from './selections.ts';

/** All that the syncer knows of the cluster, and the routing of each change to the CRs that it concerns. */
export class Caches {
  readonly ledger: Ledger;
  readonly objects: ObjectCache;
  readonly resources: CustomResourceCache;
  readonly namespaces: NamespaceCache;
  readonly interests: Interests;
  readonly annotations: AnnotationIndex;
  /** Whether every copy, stub and annotated source has been listed. */
  isComplete = false;
  readonly memoryBudget = new MemoryBudget();
  readonly quotas = new MemoryQuotas();
  readonly selections = new Selections((key) => this.onTouch?.(key));
  /** Unset without MAX_COPIES_PER_NAMESPACE. */
  readonly copyQuota: CopyQuota | undefined;
  readonly view: Omit<ClusterView, 'cache'>;
  /**
   * Called with the key of a CR that should be reconciled. Unset on a standby. `namespace` is set if the change
   * concerns only the CR's targets in that namespace.
   */
  onTouch: ((ownerKey: string, namespace?: string) => void) | undefined;
  /** Hears of every Secret and ConfigMap. Set while this replica follows Reloader's annotations. */
  objectListener: ObjectListener | undefined;

  constructor(
    client: KubeClient,
    private readonly policy: Policy,
    processor: Processor,
    clock: Clock,
    private readonly log: Logger,
  ) {
    const ownerWithUid = (uid: string): string | undefined => this.resources.keyWithUid(uid);
    const ofLedger: LedgerListener = {
      ownerWithUid,
      changed: (key, owners, by) => this.objectChanged(key, owners, by),
      isWanted: (key) => this.interests.has(key) || this.resources.isSource(key),
    };
    this.ledger = new Ledger(policy.productNamespace, ofLedger, this.quotas);
    this.interests = new Interests((key) => this.ledger.tidy(key));
    const ofAnnotations: AnnotationListener = {
      sourceChanged: (key) => this.onTouch?.(key),
      stubChanged: (request, namespace) => {
        for (const key of this.resources.answering(request)) this.onTouch?.(key, namespace);
      },
      isFilled: (key) => this.ledger.isStub(key),
    };
    this.annotations = new AnnotationIndex(client, policy, ofAnnotations, this.quotas.entries, log);
    const ofObjects: ObjectListener = {
      event: (kind, metadata, exists) => {
        this.selections.event(kind, metadata);
        this.annotations.event(kind, metadata, exists);
        this.objectListener?.event(kind, metadata, exists);
      },
      missedEvents: (kind, namespace) => {
        this.selections.expireAll();
        this.annotations.missedEvents(kind, namespace);
        this.objectListener?.missedEvents(kind, namespace);
      },
    };
    this.objects = new ObjectCache(client, this.ledger, this.memoryBudget, this.quotas.contents, ofObjects, policy);
    this.resources = new CustomResourceCache(client, policy, this.quotas, processor, (before, after) =>
      this.resourceChanged(before, after),
    );
    this.namespaces = new NamespaceCache(client, clock, (before, after) => this.namespaceChanged(before, after));
    const { maxCopiesPerNamespace: most } = policy;
    if (most) this.copyQuota = new CopyQuota(most, this.ledger, this.resources, (key) => this.onTouch?.(key));
    this.view = {
      policy,
      ownerWithUid: (uid) => ownerWithUid(uid) ?? this.everyResource.keyWithUid(uid),
      namespaces: this.namespaces.all,
      objectAt: (key) => this.ledger.objectAt(key),
      formerToolAt: (key) => this.ledger.formerToolAt(key),
      copiesOf: (ownerKey) => this.ledger.copiesOf(ownerKey),
      readersOf: (key) => this.everyResource.readersOf(key),
      annotatedWith: (request) => this.annotations.annotatedWith(request),
    };
  }

  /**
   * The CR cache, for a lookup that would be wrong if a CR were not listed yet. Throws TooEarly until all CRs are
   * listed.
   */
  private get everyResource(): CustomResourceCache {
    if (!this.resources.isComplete) throw new TooEarly();
    return this.resources;
  }

  get watches(): Watching[] {
    return [this.namespaces.watch, ...this.resources.watches, ...this.objects.watches];
  }

  /**
   * Starts the watches, and resolves when passes can begin. If CRs or copies are slow to list, which any tenant can
   * cause, it resolves before `isComplete` is set.
   */
  async fill(signal: AbortSignal): Promise<void> {
    const listAll = async (watches: readonly Watching[]): Promise<void> => {
      for (const watch of watches) void watch.run(signal, this.log);
      await Promise.all(watches.map(({ listed }) => listed));
    };
    const slow = sleep(SLOW_LIST_MS, signal);
    const ordinary = this.resources.listOrdinary(slow, signal, this.log);
    const listCopies = async (): Promise<void> => {
      // List the CRs first, since a copy's owner may have to be looked up by the CR's uid.
      await this.resources.completed;
      await listAll(this.objects.watches);
      if (this.policy.compatTools.length > 0) await this.annotations.fill();
      this.isComplete = true;
      for (const key of this.ownerKeys()) this.onTouch?.(key);
    };
    const [, areResourcesListed] = await Promise.all([
      listAll([this.namespaces.watch]),
      Promise.race([ordinary.then(() => true), slow.then(() => false)]),
    ]);
    const copies = listCopies();
    // If the CRs were listed in time, give the copies as long again before passes begin.
    if (areResourcesListed) await Promise.race([copies, sleep(SLOW_LIST_MS, signal)]);
    if (this.isComplete) return;
    await Promise.all(this.objects.copyWatches.map((each) => each.watchDuringFirstList(this.log)));
  }

  /**
   * The keys of all CRs and their strays. That includes a CR that does not exist, if a copy names the CR, an
   * annotation asks for the CR, or the CR still holds memory quota from an earlier term.
   */
  ownerKeys(): Set<string> {
    const { resources, ledger, annotations, interests } = this;
    return new Set([
      ...resources.all.keys(),
      ...ledger.owners(),
      ...annotations.generatedKeys(),
      ...interests.owners(),
    ]);
  }

  touchThoseWithStubs(): void {
    for (const { key, requests } of this.resources.all.values()) if (requests.length > 0) this.onTouch?.(key);
  }

  /** Makes the CR's next pass read its sources from the API server. */
  distrustSources(ownerKey: string): void {
    for (const key of this.resources.all.get(ownerKey)?.sourceKeys ?? []) this.ledger.distrust(key);
    this.selections.forget(ownerKey);
  }

  /** A string that changes whenever one of the CR's sources changes. */
  sourceVersionOf(ownerKey: string): string {
    const versions = this.resources.all.get(ownerKey)?.sourceKeys.map((key) => this.ledger.versionAt(key)) ?? [];
    const newest = versions.reduce((a, b) => (isNewer(b, a) ? b : a), undefined);
    return `${newest} ${this.selections.changesOf(ownerKey)}`;
  }

  private objectChanged(key: string, owners: readonly (string | undefined)[], by?: string): void {
    for (const owner of [...owners, ...this.interests.ownersOf(key)]) {
      if (owner !== undefined && owner !== by) this.onTouch?.(owner, key.split('/')[1]);
    }
    for (const { owner } of this.resources.readersOf(key)) this.onTouch?.(keyOf(owner));
  }

  private resourceChanged(before: Summary | undefined, after: Summary | undefined): void {
    const key = (after ?? before)?.key;
    if (key) this.onTouch?.(key);
    if (before && after && asksTheSame(before, after) && isDeepStrictEqual(before.sourceKeys, after.sourceKeys)) return;
    // A new spec may ask for a stray's place, so the CR's next pass must sort the strays again.
    if (key) this.ledger.returnStrays(key);
    // No CR may write over a source. So when this CR's sources change, another CR that targets one of those objects may
    // become free to write it, or stop being free.
    for (const source of new Set([...(before?.sourceKeys ?? []), ...(after?.sourceKeys ?? [])])) {
      for (const owner of this.interests.ownersOf(source))
        if (!this.resources.reads(owner, source)) this.onTouch?.(owner);
      this.ledger.tidy(source);
    }
  }

  private namespaceChanged(before: Namespace | undefined, after: Namespace | undefined): void {
    if (!this.onTouch) return;
    const name = (after ?? before)?.name;
    if (before && after && before.isOutbox !== after.isOutbox) {
      for (const key of this.ownerKeys()) this.onTouch(key);
      return;
    }
    const concerns = (intent: Intent): boolean =>
      // Matching patterns can take long, so a CR with patterns, or one that stubs pull from, always gets a pass.
      (intent.reach.matched ?? intent.reach.pulls) !== undefined ||
      intent.reach.named.some(({ namespace }) => namespace === name) ||
      (picksNamespaces(intent) &&
        [before, after].some((each) => each && pickedNames(intent, each, this.policy).length > 0));
    for (const { key, reader, declaration } of this.resources.all.values()) {
      // A large spec is matched only in the CR's own pass, where matching takes no time from other CRs.
      const isConcerned = declaration instanceof WeakRef ? reader : declaration.intent && concerns(declaration.intent);
      if (isConcerned) this.onTouch(key, name);
    }
    // A CR that is invalid or absent has no spec to match, and its copies must still follow a withdrawal of consent.
    if (before && after && before.acceptFrom.list !== after.acceptFrom.list)
      for (const key of this.ledger.owners()) if (!this.resources.all.get(key)?.reader) this.onTouch(key);
  }
}
