// The watches of one kind of CR. A tenant can store enough to make a list take minutes, so a namespace whose CRs turn
// out to be large is left out of the list, and gets a watch of its own. No two of these lists include one namespace.
import type { CustomResource, Kind } from '../../shared/api/kind.ts';
import { CRS_PER_PAGE } from '../../shared/api/kinds/index.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { type Subject, Watch, type Watching } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import { aborted } from '../../shared/termination.ts';
import { MIB } from '../memory.ts';
import { type CachedResource, type Count, type ResourceStore, readUntilListed } from './unlisted-resources.ts';

/** A namespace is large if its CRs take more memory than this: about 2,000 ordinary CRs, or a few of the largest. */
const LARGE_NAMESPACE_BYTES = 16 * MIB;
/** Limited, since the main list starts over for each large namespace that it meets. */
const MOST_LARGE_NAMESPACES = 32;

export interface ResourceList<Kept> {
  items: Kept[];
  /** Whether the list is of this namespace. */
  covers: (namespace: string) => boolean;
  version: string | undefined;
  ageMs: number;
}

export interface ResourceSink<Kept> extends ResourceStore {
  keep(object: CustomResource): Kept;
  listed(list: ResourceList<Kept>): void;
}

export class ResourceWatch<Kept extends CachedResource> {
  readonly watches: Watching[] = [];
  private readonly large = new Set<string>();
  /** The large namespaces that have not been listed yet. */
  private readonly awaited = new Set<string>();

  constructor(
    private readonly client: KubeClient,
    private readonly kind: Kind,
    private readonly sink: ResourceSink<Kept>,
  ) {}

  awaitsOwnList(namespace: string): boolean {
    return this.awaited.has(namespace);
  }

  /**
   * Starts the main watch, and resolves when it has listed every namespace but the large ones. If `slow` resolves
   * before that, CRs are read one by one meanwhile.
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
      const [countEvent, countRead] = [this.counter(current), this.counter(current)];
      const unlisted = {
        client: this.client,
        subject: { resource: this.kind, query },
        store: this.sink,
        countEvent,
        countRead,
      };
      void slow.then(() => readUntilListed(unlisted, AbortSignal.any([running, listing.signal]), log));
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
      this.awaited.delete(namespace);
    }
  }

  /** `count` is told of each CR in the first list. */
  private watchOf(scope: Partial<Subject>, covers: (namespace: string) => boolean, count?: Count): Watching {
    const { client, sink } = this;
    const subject = { resource: this.kind, mostPerPage: CRS_PER_PAGE, ...scope };
    let isFirstList = true;
    return new Watch<CustomResource, Kept>(client, subject, {
      keep: (object) => {
        const kept = sink.keep(object);
        if (isFirstList) count?.(object, kept.bytes);
        return kept;
      },
      listed: (items, version, ageMs) => {
        sink.listed({ items, covers, version, ageMs });
        isFirstList = false;
      },
      changed: (object) => sink.changed(object),
      deleted: (object) => sink.deleted(object),
      relistIsSlow: (signal, log) => readUntilListed({ client, subject, store: sink }, signal, log),
    });
  }

  /** Adds up bytes by namespace, and aborts the attempt at the first namespace that turns out to be large. */
  private counter(attempt: AbortController): Count {
    const sums = new Map<string, number>();
    return ({ metadata: { namespace = '' } }, bytes) => {
      const sum = (sums.get(namespace) ?? 0) + bytes;
      sums.set(namespace, sum);
      if (sum <= LARGE_NAMESPACE_BYTES || this.large.size >= MOST_LARGE_NAMESPACES) return;
      this.large.add(namespace);
      this.awaited.add(namespace);
      attempt.abort();
    };
  }
}
