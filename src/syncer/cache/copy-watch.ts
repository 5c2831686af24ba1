// The watch of one kind of object in one scope. Its list has only the copies, and its events are of every object.

import type { DataKind } from '../../shared/api/address.ts';
import { MANAGED } from '../../shared/api/markers.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { DataObject } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { NO_OBJECTS, type Sink, type Subject, Watch, type Watching } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import type { Listed } from './ledger.ts';

/**
 * Copies up to this average size come with their data in the first list. Listing the data of larger copies would delay
 * every CR's first pass.
 */
const LISTED_WHOLE_BYTES = 32 * 1024;

export interface CopySink extends Sink<DataObject, Listed | undefined> {
  /** Events were missed, and are delivered again from now on. The list that makes up for them is still under way. */
  resumed(): void;
}

export class CopyWatch {
  readonly watch: Watching;
  private readonly subject: Subject;
  private readonly hasListed = new AbortController();

  /**
   * The sink is given the list's resourceVersion only for the first list. A later list may follow a restore of etcd,
   * after which a higher version is not a newer version.
   */
  constructor(
    private readonly client: KubeClient,
    kind: DataKind,
    namespace: string | undefined,
    private readonly anyNamespace: string,
    private readonly sink: CopySink,
  ) {
    this.subject = { resource: RESOURCES[kind], namespace, metadataOnly: true };
    // Only copies are listed, so a start never downloads unrelated Secrets: even their metadata can hold their data.
    const copies = { wholeUpToBytes: LISTED_WHOLE_BYTES, listQuery: { labelSelector: `${MANAGED}=true` } };
    const listed = (items: (Listed | undefined)[], version: string | undefined, ageMs: number): void => {
      sink.listed(items, this.hasListed.signal.aborted ? undefined : version, ageMs);
      this.hasListed.abort();
    };
    const relistIsSlow = (signal: AbortSignal, log: Logger): Promise<void> =>
      this.withoutList(() => sink.resumed()).run(signal, log);
    this.watch = new Watch(client, { ...this.subject, ...copies }, { ...sink, listed, relistIsSlow });
  }

  /**
   * Starts a temporary watch, which delivers events until the main watch has finished its first list. Resolves once
   * every later change will be heard.
   */
  async watchDuringFirstList(log: Logger): Promise<void> {
    const second = this.withoutList(() => this.sink.listed([], undefined, 0));
    void second.run(this.hasListed.signal, log);
    await Promise.race([second.listed, this.watch.listed]);
  }

  /** A watch of the changes from now on. */
  private withoutList(onStart: () => void): Watching {
    const { client, subject, sink } = this;
    const nothing = { listNamespace: subject.namespace ?? this.anyNamespace, listQuery: NO_OBJECTS };
    return new Watch(client, { ...subject, ...nothing }, { ...sink, listed: onStart });
  }
}
