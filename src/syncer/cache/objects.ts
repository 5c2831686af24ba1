import {
  type Content,
  contentOf,
  Document,
  type Hashed,
  hashed,
  type Observation,
  type ObservedObject,
  type Place,
  placeOf,
} from '../../core/index.ts';
import { type Address, DATA_KINDS, type DataKind } from '../../shared/api/address.ts';
import { ALSO_MANAGED_BY, isFilledStub, JOINED, OWNER, PULLED } from '../../shared/api/markers.ts';
import { type KubeClient, parseReply } from '../../shared/kube/client.ts';
import type { DataObject, Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { type Watching } from '../../shared/kube/watch.ts';
import type { Policy } from '../../shared/settings.ts';
import { ifInMemory, type MemoryBudget, MemoryUse } from '../memory.ts';
import { tenantOf } from '../shares.ts';
import { Compactor, chargeAndCache, isHeldWeakly, keepObserved } from './compact.ts';
import { CopyWatch } from './copy-watch.ts';
import { observeReply } from './field-tracking.ts';
import { type Ledger, type Listed, type Slot } from './ledger.ts';
import type { MemoryQuota } from './memory-quotas.ts';

/** With this many unread objects of one name, a single list finds out which exist faster than a GET for each. */
const WORTH_A_LIST = 16;
/**
 * `helm uninstall --wait` polls until its object is gone, and Helm deletes a hook's object and creates it again. Both
 * would fail if we recreated the copy at once. So the ledger hears this much later of the deletion of a copy that a
 * deployment tool also manages.
 */
const LEFT_DELETED_MS = 5000;

/** Runs the work of parsing a reply, in the asking CR's share of the processor. `bytes` is the reply's length. */
export type ReplyHandler = <Result>(bytes: number, work: () => Result) => Promise<Result>;

/** Hears of every Secret and ConfigMap, whether or not a CR uses it. */
export interface ObjectListener {
  event(kind: DataKind, metadata: Metadata, exists: boolean): void;
  missedEvents(kind: DataKind, namespace: string | undefined): void;
}

/** Watches Secrets and ConfigMaps as metadata only, and reads their data when a CR needs it. */
export class ObjectCache {
  readonly copyWatches: CopyWatch[] = [];
  readonly compactor = new Compactor();
  private readonly clusterWide = new Map<DataKind, Watching>();
  private readonly documentReads = new WeakMap<Slot, Promise<Document | undefined>>();

  constructor(
    private readonly client: KubeClient,
    private readonly ledger: Ledger,
    private readonly memoryBudget: MemoryBudget,
    private readonly contentQuota: MemoryQuota,
    listener: ObjectListener,
    { allowedNamespaces, productNamespace }: Policy,
  ) {
    for (const kind of DATA_KINDS) {
      const scopes = allowedNamespaces
        ? new Set([...allowedNamespaces, ...(kind === 'Secret' ? [productNamespace] : [])])
        : [undefined];
      for (const namespace of scopes) {
        const copyWatch = new CopyWatch(client, kind, namespace, productNamespace, {
          keep: (object, isWhole) => this.asListed(kind, object, isWhole),
          listed: (copies, version) => {
            ledger.relisted(
              kind,
              namespace,
              copies.filter((each) => !!each),
              version,
            );
            listener.missedEvents(kind, namespace);
          },
          resumed: () => ledger.expireAllButCopies(kind, namespace),
          changed: ({ metadata }) => {
            ledger.event(kind, metadata, true);
            listener.event(kind, metadata, true);
          },
          deleted: ({ metadata }) => {
            listener.event(kind, metadata, false);
            const tell = (): void => ledger.event(kind, metadata, false);
            if (metadata.annotations?.[ALSO_MANAGED_BY] === undefined) tell();
            else setTimeout(tell, LEFT_DELETED_MS).unref();
          },
        });
        this.copyWatches.push(copyWatch);
        if (namespace === undefined) this.clusterWide.set(kind, copyWatch.watch);
      }
    }
  }

  get watches(): Watching[] {
    return this.copyWatches.map(({ watch }) => watch);
  }

  distrust(address: Address): void {
    this.ledger.distrust(placeOf(address.kind, address).key);
  }

  /** The object with its data, or `missing`. Undefined if only a request could tell. */
  cachedDocument(address: Address): Document | 'missing' | undefined {
    const slot = this.ledger.track(placeOf(address.kind, address));
    return slot.observation !== undefined && !slot.exists ? 'missing' : slot.document?.deref();
  }

  /** An object with its data. Everyone who asks for one version shares one read. */
  async readDocument(address: Address, handleReply: ReplyHandler): Promise<Document | undefined> {
    const known = this.cachedDocument(address);
    if (known) return known === 'missing' ? undefined : known;
    const slot = this.ledger.track(placeOf(address.kind, address));
    const reading =
      this.documentReads.get(slot) ??
      this.readLive(address, handleReply).finally(() => this.documentReads.delete(slot));
    this.documentReads.set(slot, reading);
    return reading;
  }

  /** Asks the API server, for decisions that must not rest on a cache. */
  readLive(address: Address, handleReply: ReplyHandler): Promise<Document | undefined> {
    const slot = this.ledger.track(placeOf(address.kind, address));
    return this.fetch(slot, handleReply, (object, content) => {
      const document = new Document({ ...object.metadata, managedFields: undefined }, content);
      this.ledger.read(slot, this.observe(object, document.content), document);
      return document;
    });
  }

  /**
   * Finds out what is at a place, and keeps only digests of the data. The ledger may already know of a newer version
   * than the answer.
   */
  async inspect(place: Place, handleReply: ReplyHandler): Promise<Observation> {
    const slot = this.ledger.track(place);
    const read = (object: DataObject, content: Content): ObservedObject => {
      const observed = this.observe(object, hashed(content));
      this.ledger.read(slot, observed);
      return observed;
    };
    return ifInMemory(slot.observation) ?? (await this.fetch(slot, handleReply, read)) ?? 'absent';
  }

  /**
   * Finds out by lists which of the places are empty. This only saves single reads, so a failed list is ignored and
   * those reads go ahead.
   */
  async ruleOut(places: readonly Place[]): Promise<void> {
    const groups = new Map<string, Slot[]>();
    for (const slot of places.map((place) => this.ledger.track(place))) {
      if (slot.exists) continue;
      const group = `${slot.place.kind}/${slot.place.name}`;
      if (!groups.get(group)?.push(slot)) groups.set(group, [slot]);
    }
    for (const slots of groups.values()) {
      if (slots[0] && slots.length >= WORTH_A_LIST)
        await this.ruleOutByName(slots[0].place, slots).catch(() => undefined);
    }
  }

  private async ruleOutByName({ kind, name }: Place, slots: readonly Slot[]): Promise<void> {
    const resourceVersion = this.clusterWide.get(kind)?.resourceVersion;
    if (resourceVersion === undefined) return;
    // The API server answers this list from its own cache. The list is at least as new as our watch, which brings every
    // later change.
    const query = {
      fieldSelector: `metadata.name=${name}`,
      resourceVersion,
      resourceVersionMatch: 'NotOlderThan',
      limit: undefined,
    };
    const occupied = new Set<string | undefined>();
    for await (const { metadata } of this.client.list(RESOURCES[kind], { metadataOnly: true, query }))
      occupied.add(metadata.namespace);
    for (const slot of slots) {
      if (!occupied.has(slot.place.namespace)) this.ledger.read(slot, undefined);
    }
  }

  private async fetch<Result>(
    slot: Slot,
    handleReply: ReplyHandler,
    takeIn: (object: DataObject, content: Content) => Result,
  ): Promise<Result | undefined> {
    const reply = await this.client.getUnparsed(RESOURCES[slot.place.kind], slot.place);
    const bytes = reply?.length ?? 0;
    // Parsing, hashing and the checksum each get a turn, since each takes about 100 ms for an object with very many keys.
    const object = await handleReply(bytes, () => reply && (parseReply(reply) as DataObject));
    if (!object) {
      this.ledger.read(slot, undefined);
      return undefined;
    }
    const content = await handleReply(bytes, () => contentOf(object));
    return handleReply(bytes, () => takeIn(object, content));
  }

  private observe(object: DataObject, content?: Hashed): ObservedObject {
    return this.compactor.compact(observeReply(object, content));
  }

  /** Undefined for an object that the ledger would not keep. */
  private asListed(kind: DataKind, object: DataObject, isWhole: boolean): Listed | undefined {
    const { namespace, name, resourceVersion } = object.metadata;
    const [place, owner] = [placeOf(kind, object.metadata), this.ledger.ownerOf(object.metadata)];
    if (!owner || !this.ledger.admit(place, owner)) return undefined;
    const annotations = { [OWNER]: owner, ...(isFilledStub(object.metadata) && { [JOINED]: PULLED }) };
    const metadata = { namespace, name, resourceVersion, annotations };
    if (!isWhole) return { metadata };
    const observed = this.observe(object);
    const observation = chargeAndCache(observed, place, this.contentQuota);
    if (isHeldWeakly(observed)) {
      // The ledger holds a large observation only weakly, so the budget must keep it alive until its CR's first pass.
      const tenant = tenantOf(owner);
      const memory = this.memoryBudget.get(tenant) ?? new MemoryUse();
      keepObserved(memory, observed, Number.POSITIVE_INFINITY);
      this.memoryBudget.set(tenant, memory);
    }
    return { metadata, observation };
  }
}
