import { type Declaration, declare, isHaltedInCanary, originsFor, requestsFor } from '../../core/index.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Reader } from '../../shared/api/consent.ts';
import type { Owner } from '../../shared/api/intent.ts';
import { type CustomResource, type Kind, ownerOf } from '../../shared/api/kind.ts';
import { KINDS } from '../../shared/api/kinds/index.ts';
import { sizeOf } from '../../shared/api/size.ts';
import { namedSources, sourceKeysOf } from '../../shared/api/sources.ts';
import type { Condition, RolloutStatus, Status } from '../../shared/api/status.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { isNewer, type Metadata } from '../../shared/kube/objects.ts';
import { SLOW_LIST_MS, type Watching, withoutManagedFields } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import type { Processor } from '../../shared/processor.ts';
import type { Policy } from '../../shared/settings.ts';
import { type Cached, cached, ifInMemory } from '../memory.ts';
import type { MemoryQuotas } from './memory-quotas.ts';
import { Multimap } from './multimap.ts';
import { type ResourceList, ResourceWatch } from './resource-watch.ts';

/** An ordinary CR takes about a third of this. */
const SMALL_BYTES = 24 * 1024;

interface Versioned {
  metadata: Pick<Metadata, 'uid' | 'generation' | 'deletionTimestamp' | 'resourceVersion'>;
}

/** As much of a status as the metrics show. */
export interface Outline
  extends Pick<Status, 'targetCount' | 'outOfSyncCount' | 'heldCount' | 'certificates'>,
    Partial<Pick<RolloutStatus, 'phase' | 'awaitedWave'>> {
  /** For each condition that is true, its reason. */
  reasons: Record<'Ready' | 'Degraded' | 'Stalled', Condition['reason'] | undefined>;
}

/** What is always known of a CR. It is small whatever the CR's size. */
export interface Summary extends Pick<Declaration, 'key' | 'kind' | 'owner'>, Versioned {
  /** Unset if the spec is invalid. */
  reader: Reader | undefined;
  /** Only the first source while `hasRoomForSources` is false, and the CR is then TooManyTargets. */
  sourceKeys: readonly string[];
  hasRoomForSources: boolean;
  /** The stubs' requests that the CR answers, and the origins of other replicators' copies that concern the CR. */
  requests: readonly string[];
  isSuspended: boolean;
  isPinned: boolean;
  isHaltedInCanary: boolean;
  status: Outline;
  /** What the declaration takes in memory. */
  bytes: number;
  /** When this version reached us, by `performance.now`. */
  receivedAt: number;
  declaration: Cached<Declaration>;
}

export type SummaryListener = (before: Summary | undefined, after: Summary | undefined) => void;

/** Whether two versions of a CR have the same uid, spec generation and deletion state. */
export function asksTheSame({ metadata: a }: Versioned, { metadata: b }: Versioned): boolean {
  return a.uid === b.uid && a.generation === b.generation && a.deletionTimestamp === b.deletionTimestamp;
}

function outlineOf({ targetCount, outOfSyncCount, heldCount, certificates, rollout, conditions }: Status): Outline {
  const [Ready, Degraded, Stalled] = ['Ready', 'Degraded', 'Stalled'].map(
    (type) => conditions?.find((each) => each.type === type && each.status === 'True')?.reason,
  );
  const [phase, awaitedWave] = [rollout?.phase, rollout?.awaitedWave];
  return {
    targetCount,
    outOfSyncCount,
    heldCount,
    certificates,
    phase,
    awaitedWave,
    reasons: { Ready, Degraded, Stalled },
  };
}

export function wasRefusedRoom({ reasons }: Outline): boolean {
  return reasons.Degraded === 'TooManyTargets';
}

function sourcesClaim(key: string): string {
  return `sources of ${key}`;
}

/** A CR that `isNew` to the cache and was refused before must not take the room of CRs that are listed after it. */
function summaryOf(declaration: Declaration, { contents, extraAddresses }: MemoryQuotas, isNew: boolean): Summary {
  const { key, kind, owner, object, intent } = declaration;
  const { uid, generation, deletionTimestamp, resourceVersion } = object.metadata;
  const { status = {} } = object;
  const { rollout } = status;
  const outline = outlineOf(status);
  // The Intent repeats much of the spec, and its parsed templates can take twenty times their text.
  const objectBytes = sizeOf(object);
  const answerBytes = (intent?.reach.matched?.bytes ?? 0) + (intent?.reach.pulls?.bytes ?? 0);
  const bytes = objectBytes + Math.max(objectBytes, sizeOf(intent)) + answerBytes;
  if (bytes > SMALL_BYTES) contents.release(owner.namespace, key);
  const isKept = bytes <= SMALL_BYTES && contents.claimOrRelease(owner.namespace, key, bytes);
  const sourceKeys = intent ? sourceKeysOf(intent, status) : [];
  // What selectors match is claimed by the pass that reads it.
  const named = intent ? namedSources(intent).length : 0;
  const isRenewal = isNew && status.observedGeneration === generation;
  const hasRoomForSources =
    !(isNew && wasRefusedRoom(outline)) &&
    extraAddresses.claimOrRelease(owner.namespace, sourcesClaim(key), Math.max(0, named - 1), isRenewal);
  return {
    key,
    kind,
    owner,
    metadata: { uid, generation, deletionTimestamp, resourceVersion },
    reader: intent && { owner, authorization: intent.authorization },
    sourceKeys: hasRoomForSources ? sourceKeys : sourceKeys.slice(0, 1),
    hasRoomForSources,
    isSuspended: intent?.suspended ?? false,
    isPinned: intent?.pinnedRevision !== undefined,
    isHaltedInCanary: !!intent && !!rollout && isHaltedInCanary(rollout, intent.strategy),
    requests: intent ? [...requestsFor(intent), ...originsFor(intent)] : [],
    status: outline,
    bytes,
    receivedAt: performance.now(),
    declaration: cached(declaration, isKept),
  };
}

/** Every CR of the three kinds. */
export class CustomResourceCache {
  readonly all = new Map<string, Summary>();
  /** Whether every CR has been listed. */
  isComplete = false;
  private resolveCompleted: (() => void) | undefined;
  readonly completed = new Promise<void>((resolve) => {
    this.resolveCompleted = resolve;
  });
  private readonly ofKinds = new Map<Kind, ResourceWatch<Summary>>();
  private readonly bySource = new Multimap<Reader>();
  private readonly byRequest = new Multimap<string>();
  private readonly byNamespace = new Multimap<string>();
  private readonly byUid = new Map<string, string>();
  /**
   * Set by a list that may be older than what we, or another leader, have already acted on. The watch then replays old
   * versions, and a pass on an old version could undo a suspension or overwrite a stored revision. So each CR is read
   * before its next pass, and these are the keys that have been read. From then on a CR's version only rises.
   */
  private readSinceList: Set<string> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly policy: Policy,
    private readonly quotas: MemoryQuotas,
    processor: Processor,
    private readonly listener: SummaryListener,
  ) {
    for (const kind of KINDS) {
      const watch = new ResourceWatch<Summary>(client, kind, {
        keep: (object) => this.summarize(kind, object),
        listed: (list) => this.replaceAll(kind, list),
        changed: (object) => this.offer(kind, object),
        deleted: (object) => this.forget(keyOf(ownerOf(kind, object)), object.metadata.uid),
        find: (object) => this.all.get(keyOf(ownerOf(kind, object))),
        processor,
      });
      this.ofKinds.set(kind, watch);
    }
  }

  get watches(): Watching[] {
    return [...this.ofKinds.values()].flatMap(({ watches }) => watches);
  }

  /**
   * Starts the watches, and resolves when the CRs are listed in every namespace except those that take long to list.
   * Once `slow` resolves, CRs are read one by one meanwhile.
   */
  async listOrdinary(slow: Promise<void>, signal: AbortSignal, log: Logger): Promise<void> {
    await Promise.all([...this.ofKinds.values()].map((each) => each.listOrdinary(slow, signal, log)));
    void this.listLarge(signal, log);
  }

  /** False while the CR's namespace is large and not yet listed. No watch delivers the CR's changes then. */
  isKeptCurrent({ kind, owner }: Summary): boolean {
    return !this.ofKinds.get(kind)?.awaitsOwnList(owner.namespace);
  }

  readersOf(sourceKey: string): Iterable<Reader> {
    return this.bySource.get(sourceKey);
  }

  answering(request: string): Iterable<string> {
    return this.byRequest.get(request);
  }

  keysIn(namespace: string): Iterable<string> {
    return this.byNamespace.get(namespace);
  }

  keyWithUid(uid: string): string | undefined {
    return this.byUid.get(uid);
  }

  reads(ownerKey: string, sourceKey: string): boolean {
    return this.all.get(ownerKey)?.sourceKeys.includes(sourceKey) ?? false;
  }

  isSource(key: string): boolean {
    return this.bySource.has(key);
  }

  /** The whole CR, to act on. It is read again if it has been dropped from memory, or may be an old version. */
  async load(key: string): Promise<Declaration | undefined> {
    for (let summary = this.all.get(key); summary; summary = this.all.get(key)) {
      const { readSinceList } = this;
      const declaration = ifInMemory(summary.declaration);
      if (declaration && (readSinceList?.has(key) ?? true)) {
        if (!summary.hasRoomForSources) this.store(summaryOf(declaration, this.quotas, false), true);
        return declaration;
      }
      const live = await this.readLive(summary);
      if (!live) continue;
      if (this.all.get(key) === summary) this.store(this.summarize(summary.kind, live), true);
      if (this.all.get(key)?.owner.uid === live.metadata.uid) readSinceList?.add(key);
    }
    return undefined;
  }

  /**
   * Caches the reply to our own write. The listener is told only if the spec or the deletion state has changed
   * meanwhile.
   */
  wrote({ key, kind }: Declaration, object: CustomResource): void {
    const known = this.all.get(key);
    if (known) this.offer(kind, object, asksTheSame(known, object));
  }

  /** Asks the API server, for decisions that must not rest on a cache. */
  async readLive({
    key,
    kind,
    owner,
  }: Pick<Declaration, 'key' | 'kind'> & { owner: Omit<Owner, 'uid'> }): Promise<CustomResource | undefined> {
    const known = this.all.get(key);
    const live = await this.client.get<CustomResource>(kind, owner);
    // An event that came meanwhile may be newer than this reply. Versions tell, unless one of the two has no CR.
    const now = this.all.get(key);
    if (live && (now || !known)) this.offer(kind, live);
    else if (!live && now === known) this.forget(key, known?.owner.uid);
    return live;
  }

  /** Reuses the Intent object while the spec is unchanged, if the earlier declaration is still in memory. */
  private summarize(kind: Kind, whole: CustomResource): Summary {
    const object = withoutManagedFields(whole);
    const known = this.all.get(keyOf(ownerOf(kind, object)));
    const before = known && asksTheSame(known, object) ? ifInMemory(known.declaration) : undefined;
    const declaration = before
      ? { ...before, object: { ...object, spec: before.object.spec } }
      : declare(kind, object, this.policy);
    return summaryOf(declaration, this.quotas, !known);
  }

  private async listLarge(signal: AbortSignal, log: Logger): Promise<void> {
    for (const each of this.ofKinds.values()) await each.listLarge(signal, log);
    this.isComplete = true;
    this.resolveCompleted?.();
  }

  private replaceAll(kind: Kind, { items, covers, version, ageMs }: ResourceList<Summary>): void {
    const listBeganAt = performance.now() - ageMs;
    const known = [...this.all.values()].filter((each) => each.kind === kind && covers(each.owner.namespace));
    if (ageMs > SLOW_LIST_MS || known.length > 0) this.readSinceList = new Set();
    // Versions go backwards after a restore of etcd, so a higher version is newer only if it came during this list.
    const isAhead = ({ metadata, receivedAt }: Summary): boolean =>
      receivedAt > listBeganAt && isNewer(metadata.resourceVersion, version);
    const ahead = new Set(known.filter(isAhead).map(({ key }) => key));
    const listed = new Set(items.map(({ key }) => key));
    for (const { key, owner } of known) if (!listed.has(key) && !ahead.has(key)) this.forget(key, owner.uid);
    for (const summary of items) if (!ahead.has(summary.key)) this.store(summary, false);
  }

  private offer(kind: Kind, object: CustomResource, quietly: boolean = false): void {
    const known = this.all.get(keyOf(ownerOf(kind, object)));
    if (isNewer(object.metadata.resourceVersion, known?.metadata.resourceVersion))
      this.store(this.summarize(kind, object), quietly);
  }

  private store(after: Summary, quietly: boolean): void {
    const { key, owner, reader, sourceKeys, requests, metadata } = after;
    const before = this.all.get(key);
    if (before) this.unindex(before);
    if (reader && !metadata.deletionTimestamp) for (const source of sourceKeys) this.bySource.add(source, key, reader);
    for (const request of requests) this.byRequest.add(request, key, key);
    this.byNamespace.add(owner.namespace, key, key);
    this.byUid.set(owner.uid, key);
    this.all.set(key, after);
    if (!quietly) this.listener(before, after);
  }

  private unindex({ key, owner, sourceKeys, requests }: Summary): void {
    for (const request of requests) this.byRequest.remove(request, key);
    for (const source of sourceKeys) this.bySource.remove(source, key);
    this.byNamespace.remove(owner.namespace, key);
    this.byUid.delete(owner.uid);
  }

  private forget(key: string, uid: string | undefined): void {
    const before = this.all.get(key);
    if (!before || before.owner.uid !== uid) return;
    this.unindex(before);
    this.all.delete(key);
    this.quotas.contents.release(before.owner.namespace, key);
    this.quotas.extraAddresses.release(before.owner.namespace, sourcesClaim(key));
    this.readSinceList?.delete(key);
    this.listener(before, undefined);
  }
}
