// The watches of one kind of CR. A tenant can store enough to make a list take minutes, so a namespace whose CRs turn
// out to be large is left out of the list, and gets a watch of its own. No two of the watches cover one namespace.
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { FairShare } from '../../shared/fair-share.ts';
import type { KubeClient, Query } from '../../shared/kube/client.ts';
import { isNewer, type KubeObject, type Metadata } from '../../shared/kube/objects.ts';
import { type Subject, Watch, type Watching } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import { aborted } from '../../shared/termination.ts';
import { MIB } from '../memory.ts';

/** A namespace is large if its CRs take more memory than this: about 2,000 ordinary CRs, or a few of the largest. */
const LARGE_NAMESPACE_BYTES = 16 * MIB;
/** Limited, since the main list starts over for each large namespace that it meets. */
const MOST_LARGE_NAMESPACES = 32;
/** One read at a time for each namespace, so that the replies about one CR arrive in order. */
const SINGLE_READS = { total: { count: 4, bytes: 1 }, perNamespace: { count: 1, bytes: 1 }, smallBytes: 0 };

interface Cached {
  bytes: number;
  metadata: Pick<Metadata, 'uid' | 'resourceVersion'>;
}

export interface ResourceSink<Kept extends Cached> {
  keep(object: CustomResource): Kept;
  /**
   * Takes the list of those namespaces that `covers` accepts. `listedAt` is given only for a watch's first list, and
   * cached CRs that are newer must stay. A later list may follow a restore of etcd, after which a higher version is not
   * a newer version.
   */
  listed(items: Kept[], covers: (namespace: string) => boolean, listedAt: string | undefined): void;
  changed(object: CustomResource): void;
  deleted(object: KubeObject): void;
  /** What is cached under the object's name. */
  find(object: KubeObject): Kept | undefined;
}

type Count = (object: KubeObject, bytes: number) => void;

export class ResourceWatch<Kept extends Cached> {
  readonly watches: Watching[] = [];
  private readonly large = new Set<string>();
  private readonly unlisted = new Set<string>();

  constructor(
    private readonly client: KubeClient,
    private readonly kind: Kind,
    private readonly sink: ResourceSink<Kept>,
  ) {}

  /** False for a large namespace until it is listed. A CR that is cached from there may be out of date. */
  covers(namespace: string): boolean {
    return !this.unlisted.has(namespace);
  }

  /**
   * Starts the main watch, and resolves when it has listed every namespace but the large ones. If `slow` resolves
   * before that, CRs are delivered one by one meanwhile.
   */
  async listOrdinary(slow: Promise<void>, signal: AbortSignal, log: Logger): Promise<void> {
    for (let attempt: AbortController | undefined; !attempt || attempt.signal.aborted; ) {
      const current = (attempt = new AbortController());
      const query = { fieldSelector: [...this.large].map((each) => `metadata.namespace!=${each}`).join() || undefined };
      const watch = this.watchOf({ query }, (namespace) => !this.large.has(namespace), this.counter(current));
      this.watches[0] = watch;
      const running = AbortSignal.any([signal, current.signal]);
      const listing = new AbortController();
      void watch.run(running, log);
      void slow.then(() => this.watchMeanwhile(query, current, AbortSignal.any([running, listing.signal]), log));
      await Promise.race([watch.listed, aborted(current.signal)]);
      listing.abort();
    }
  }

  /** Call it after `listOrdinary`. It lists one large namespace at a time, which leaves processor time for passes. */
  async listLarge(signal: AbortSignal, log: Logger): Promise<void> {
    for (const namespace of this.large) {
      const watch = this.watchOf({ namespace }, (each) => each === namespace);
      this.watches.push(watch);
      void watch.run(signal, log);
      await watch.listed;
      this.unlisted.delete(namespace);
    }
  }

  /** `count` is told of each CR in the first list. */
  private watchOf(scope: Partial<Subject>, covers: (namespace: string) => boolean, count?: Count): Watching {
    const { sink } = this;
    let isFirstList = true;
    return new Watch<CustomResource, Kept>(
      this.client,
      { resource: this.kind, ...scope },
      {
        keep: (object) => {
          const kept = sink.keep(object);
          if (isFirstList) count?.(object, kept.bytes);
          return kept;
        },
        listed: (items, version) => {
          sink.listed(items, covers, isFirstList ? version : undefined);
          isFirstList = false;
        },
        changed: (object) => sink.changed(object),
        deleted: (object) => sink.deleted(object),
      },
    );
  }

  /**
   * Delivers CRs until `signal` is aborted, without waiting for a list. Even a list that leaves out a large namespace
   * can be slow, since the API server may decode every CR in order to filter them. A watch from the API server's cache
   * is quick, but that cache may be out of date. So the watch supplies only names, and each CR is then read.
   */
  private watchMeanwhile(query: Query, attempt: AbortController, signal: AbortSignal, log: Logger): Promise<void> {
    const { client, kind, sink } = this;
    const [countEvent, countRead] = [this.counter(attempt), this.counter(attempt)];
    const reads = new FairShare(SINGLE_READS);
    /** The version in the latest event, for each CR that waits to be read. */
    const versions = new Map<string, string | undefined>();

    const read = async (key: string, metadata: Metadata): Promise<void> => {
      const version = versions.get(key);
      versions.delete(key);
      const before = sink.find({ metadata });
      if (signal.aborted || (before && !isNewer(version, before.metadata.resourceVersion))) return;
      // A CR that cannot be read is dropped, and waits for the list.
      const live = await client.get<CustomResource>(kind, metadata, { signal }).catch(() => undefined);
      if (signal.aborted) return;
      if (live) sink.changed(live);
      const cached = sink.find({ metadata });
      if (cached && !live) sink.deleted({ metadata: { ...metadata, uid: cached.metadata.uid } });
      else if (cached && !before) countRead({ metadata }, cached.bytes);
    };
    const heard = (object: KubeObject, eventBytes: number): void => {
      const { namespace = '', name, resourceVersion } = object.metadata;
      const key = `${namespace}/${name}`;
      if (!versions.has(key)) void reads.run({ namespace, key }, 0, () => read(key, { namespace, name }));
      versions.set(key, resourceVersion);
      countEvent(object, eventBytes);
    };
    const subject = { resource: kind, query, metadataOnly: true, startsFromCache: true };
    return new Watch(client, subject, { listed: () => undefined, changed: heard, deleted: heard }).run(signal, log);
  }

  /** Adds up bytes by namespace, and aborts the attempt at the first namespace that turns out to be large. */
  private counter(attempt: AbortController): Count {
    const sums = new Map<string, number>();
    return ({ metadata: { namespace = '' } }, bytes) => {
      const sum = (sums.get(namespace) ?? 0) + bytes;
      sums.set(namespace, sum);
      if (sum <= LARGE_NAMESPACE_BYTES || this.large.size >= MOST_LARGE_NAMESPACES) return;
      this.large.add(namespace);
      this.unlisted.add(namespace);
      attempt.abort();
    };
  }
}
