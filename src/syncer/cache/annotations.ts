import { type Annotated, glanceAt, isOrWasCopy, originsOn, type Place, placeOf, requestsOn } from '../../core/index.ts';
import { DATA_KINDS, type DataKind, keyOf } from '../../shared/api/address.ts';
import { generatedName, type Tool } from '../../shared/api/generated.ts';
import { sharedResource } from '../../shared/api/kinds/shared-resource.ts';
import { sizeOf } from '../../shared/api/size.ts';
import { messageOf } from '../../shared/errors.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import type { Logger } from '../../shared/logging.ts';
import type { Policy } from '../../shared/settings.ts';
import { backoffMs, sleep } from '../../shared/time.ts';
import type { MemoryQuota } from './memory-quotas.ts';
import { ENTRY_BYTES } from './memory-quotas.ts';
import { Multimap } from './multimap.ts';

const RETRY = { baseMs: 250, maxMs: 10_000 };
/** An entry, and the target that a stub may become. */
const REQUEST_BYTES = 2 * ENTRY_BYTES;
/** What the syncer keeps for an annotated source even if the webhook refuses its CR. */
const SOURCE_BYTES = 9 * ENTRY_BYTES;

/** What one object's annotations ask for. */
interface Entry {
  place: Place;
  /** A stub's requests, and the origins of another replicator's copy. */
  requests: readonly string[];
  /** The keys of the CRs that would be generated from the object's annotations. */
  generated: readonly string[];
}

export interface AnnotationListener {
  sourceChanged(generatedKey: string): void;
  stubChanged(request: string, namespace: string): void;
  isFilled(key: string): boolean;
}

/**
 * An index of stubs, and of other replicators' sources and copies. No other object takes memory. The API server cannot
 * select by annotation, so filling the index lists the metadata of all objects, and is put off until the index is
 * needed.
 */
export class AnnotationIndex {
  private readonly entries = new Map<string, Entry>();
  private readonly byRequest = new Multimap<Place>();
  private readonly sources = new Map<string, Annotated>();
  private listed: Promise<void> | undefined;
  /**
   * While a list is under way, the keys of the objects that have had an event. The list must not overwrite their
   * entries, since the event may be newer.
   */
  private heardOf: Set<string> | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly policy: Policy,
    private readonly listener: AnnotationListener,
    private readonly quota: MemoryQuota,
    private readonly log: Logger,
  ) {}

  /**
   * Resolves once the index is complete, and never rejects. Call it only after the watches have listed, or a change
   * could be missed.
   */
  fill(): Promise<void> {
    const scopes = DATA_KINDS.flatMap((kind) =>
      (this.policy.allowedNamespaces ?? [undefined]).map((namespace) => ({ kind, namespace })),
    );
    this.listed ??= scopes.reduce(
      (before, { kind, namespace }) => before.then(() => this.list(kind, namespace)),
      Promise.resolve(),
    );
    return this.listed;
  }

  missedEvents(kind: DataKind, namespace: string | undefined): void {
    this.listed &&= this.listed.then(() => this.list(kind, namespace));
  }

  annotatedWith(request: string): Iterable<Place> {
    return this.byRequest.get(request);
  }

  requestsAt(key: string): readonly string[] {
    return this.entries.get(key)?.requests ?? [];
  }

  sourceFor(generatedKey: string): Annotated | undefined {
    return this.sources.get(generatedKey);
  }

  generatedKeys(): Iterable<string> {
    return this.sources.keys();
  }

  event(kind: DataKind, metadata: Metadata, exists: boolean): void {
    if (!this.listed) return;
    const place = placeOf(kind, metadata);
    this.heardOf?.add(place.key);
    this.set(place, exists ? metadata : undefined);
  }

  private async list(kind: DataKind, namespace: string | undefined): Promise<void> {
    for (let attempts = 1; ; attempts++) {
      const heardOf = (this.heardOf = new Set());
      const isInScope = ({ place }: Entry): boolean =>
        place.kind === kind && (namespace ?? place.namespace) === place.namespace;
      const unseen = new Map([...this.entries].filter(([, entry]) => isInScope(entry)));
      try {
        for await (const { metadata } of this.client.list(RESOURCES[kind], { namespace, metadataOnly: true })) {
          const place = placeOf(kind, metadata);
          unseen.delete(place.key);
          if (!heardOf.has(place.key)) this.set(place, metadata);
        }
        for (const [key, { place }] of unseen) if (!heardOf.has(key)) this.set(place, undefined);
        return;
      } catch (error) {
        this.log.warn({ kind, namespace, error: messageOf(error) }, 'cannot list the annotated objects');
      } finally {
        this.heardOf = undefined;
      }
      await sleep(backoffMs(RETRY, attempts));
    }
  }

  /** What the object's annotations ask for. Nothing, if its namespace has no room for the entry. */
  private admit(place: Place, metadata: Metadata | undefined): { requests: string[]; tools: Tool[] } {
    const { policy, quota } = this;
    const { key, kind, namespace } = place;
    const counts = metadata?.annotations !== undefined && namespace !== policy.productNamespace;
    // Cloned, since a request is a slice of its annotation, and would keep the whole annotation, of up to 256 KiB, in
    // memory.
    const requests = counts
      ? [...requestsOn(kind, metadata), ...originsOn(kind, metadata, policy)].map((each) => structuredClone(each))
      : [];
    const glances = counts && !isOrWasCopy(metadata) ? glanceAt(kind, metadata) : [];
    const tools = glances.flatMap(({ tool, hasSettings }) =>
      hasSettings && policy.compatTools.includes(tool.id) ? tool.id : [],
    );
    const id = `annotations of ${key}`;
    const textBytes = requests.length + tools.length > 0 ? sizeOf(requests) : 0;
    const bytes = textBytes + requests.length * REQUEST_BYTES + tools.length * SOURCE_BYTES;
    // Leaving out a filled stub would look like a withdrawn request. The ledger has made room for that stub.
    if (this.listener.isFilled(key)) quota.set(namespace, id, bytes);
    else if (!quota.claimOrRelease(namespace, id, bytes)) return { requests: [], tools: [] };
    return { requests, tools };
  }

  private set(place: Place, metadata: Metadata | undefined): void {
    const { listener } = this;
    const { key, namespace } = place;
    const { requests, tools } = this.admit(place, metadata);
    const { requests: asked = [], generated: before = [] } = this.entries.get(key) ?? {};
    for (const request of asked) this.byRequest.remove(request, key);
    for (const each of before) this.sources.delete(each);

    for (const request of requests) this.byRequest.add(request, key, place);
    const generated = tools.map((tool) => {
      const generatedKey = keyOf({ kind: sharedResource.kind, namespace, name: generatedName(place, tool) });
      this.sources.set(generatedKey, { source: place, tool });
      return generatedKey;
    });
    if (requests.length + generated.length > 0) this.entries.set(key, { place, requests, generated });
    else this.entries.delete(key);

    for (const each of new Set([...before, ...generated])) listener.sourceChanged(each);
    for (const each of [...asked, ...requests])
      if (asked.includes(each) !== requests.includes(each)) listener.stubChanged(each, namespace);
  }
}
