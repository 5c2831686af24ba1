import { LRUCache } from 'lru-cache';
import {
  type Content,
  contentOf,
  type Digests,
  Document,
  isPresent,
  type Observation,
  type ObservedObject,
  observeObject,
  type Place,
  placeOf,
} from '../../core/index.ts';
import { type Address, DATA_KINDS, type DataKind } from '../../shared/api/address.ts';
import { ALSO_MANAGED_BY, MANAGED } from '../../shared/api/markers.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { DataObject } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { Watch } from '../../shared/kube/watch.ts';
import type { Policy } from '../../shared/settings.ts';
import { withFieldTracking } from './field-tracking.ts';
import type { Ledger, Slot } from './ledger.ts';

/** The data of sources and revisions is kept up to this size. What falls out is read again when it is needed. */
const DOCUMENT_BYTES = 16 * 1024 * 1024;
/** From this many unread objects of one name, one list finds out faster than GETs which of them exist. */
const WORTH_A_LIST = 16;
/**
 * `helm uninstall --wait` polls until it finds its object gone, and a hook's is deleted and made again. Either would
 * fail on a copy that is back at once, so the news of such a deletion is passed on this much later.
 */
const LEFT_DELETED_MS = 5000;

function sizeOf({ content }: Document): number {
  return [...content.entries].reduce((sum, [key, { value }]) => sum + key.length + value.length + 100, 1000);
}

/** Watches Secrets and ConfigMaps as metadata only, and reads their data when a CR needs it. */
export class ObjectCache {
  readonly watches: Watch[] = [];
  private readonly clusterWide = new Map<DataKind, Watch>();
  private readonly documents = new LRUCache<string, Document>({ maxSize: DOCUMENT_BYTES, sizeCalculation: sizeOf });
  private readonly documentReads = new WeakMap<Slot, Promise<Document | undefined>>();
  /** Lets a thousand equal copies share one map of digests. */
  private readonly recentDigests = new LRUCache<string, Digests>({ max: 64 });

  constructor(
    private readonly client: KubeClient,
    private readonly ledger: Ledger,
    readonly policy: Policy,
  ) {
    const { allowedNamespaces, productNamespace } = policy;
    for (const kind of DATA_KINDS) {
      const scopes = allowedNamespaces
        ? new Set([...allowedNamespaces, ...(kind === 'Secret' ? [productNamespace] : [])])
        : [undefined];
      for (const namespace of scopes) {
        // Only copies are listed, so a start never downloads unrelated Secrets: even their metadata can hold their data.
        const subject = {
          resource: RESOURCES[kind],
          namespace,
          metadataOnly: true,
          listQuery: { labelSelector: `${MANAGED}=true` },
        };
        const watch = new Watch(client, subject, {
          listed: (items) =>
            ledger.relisted(
              kind,
              namespace,
              items.map(({ metadata }) => metadata),
            ),
          changed: ({ metadata }) => ledger.event(kind, metadata, true),
          deleted: ({ metadata }) => {
            const tell = (): void => ledger.event(kind, metadata, false);
            if (metadata.annotations?.[ALSO_MANAGED_BY] === undefined) tell();
            else setTimeout(tell, LEFT_DELETED_MS).unref();
          },
        });
        this.watches.push(watch);
        if (namespace === undefined) this.clusterWide.set(kind, watch);
      }
    }
  }

  distrust(address: Address): void {
    this.ledger.distrust(placeOf(address.kind, address).key);
  }

  /** An object with its data. Everyone who asks for one version shares one read. */
  readDocument(address: Address): Promise<Document | undefined> {
    const slot = this.ledger.track(placeOf(address.kind, address));
    const { key } = slot.place;
    const cached = this.documents.get(key);
    if (isPresent(slot.observation) && cached?.metadata === slot.observation.metadata) return Promise.resolve(cached);
    if (slot.observation !== undefined && !slot.exists) {
      this.documents.delete(key);
      return Promise.resolve(undefined);
    }
    const reading =
      this.documentReads.get(slot) ??
      this.fetch(slot)
        .then((found) => {
          this.documents.set(key, found?.document);
          return found?.document;
        })
        .finally(() => this.documentReads.delete(slot));
    this.documentReads.set(slot, reading);
    return reading;
  }

  /** Asks the API server, for decisions that must not rest on a cache. */
  async readLive(address: Address): Promise<Document | undefined> {
    return (await this.fetch(this.ledger.track(placeOf(address.kind, address))))?.document;
  }

  /** Finds out what is at a place, and keeps only digests of it. The answer may be older than the ledger's news. */
  async inspect(place: Place): Promise<Observation> {
    const slot = this.ledger.track(place);
    return slot.observation ?? (await this.fetch(slot))?.observed ?? 'absent';
  }

  /** Settles in bulk which of the places are empty. It only saves reads, so a failure is left for them to meet. */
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
    // The API server answers this from its own cache, and our watch brings whatever happens after it.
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

  private async fetch(slot: Slot): Promise<{ document: Document; observed: ObservedObject } | undefined> {
    const object = await this.client.get<DataObject>(RESOURCES[slot.place.kind], slot.place);
    if (!object) {
      this.ledger.read(slot, undefined);
      return undefined;
    }
    const content = contentOf(object);
    const observed = { ...this.share(object, content), ...withFieldTracking(object.metadata) };
    this.ledger.read(slot, observed);
    return { document: new Document(observed.metadata, content), observed };
  }

  private share(object: DataObject, content: Content): ObservedObject {
    const observed = observeObject(object, content);
    const digests = this.recentDigests.get(observed.checksum) ?? observed.digests;
    this.recentDigests.set(observed.checksum, digests);
    return { ...observed, digests };
  }
}
