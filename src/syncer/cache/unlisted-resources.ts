// Finds CRs while their list is under way. Even a list that leaves out a large namespace can take minutes, since
// the API server may decode every CR in order to filter them. A watch from the API server's cache is quick, but that
// cache may be out of date. So the watch supplies only names, and each CR is then read.

import type { CustomResource } from '../../shared/api/kind.ts';
import { messageOf } from '../../shared/errors.ts';
import { FairShare, type Tenant } from '../../shared/fair-share.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { isNewer, type KubeObject, type Metadata } from '../../shared/kube/objects.ts';
import { type Subject, Watch } from '../../shared/kube/watch.ts';
import type { Logger } from '../../shared/logging.ts';
import type { Processor } from '../../shared/processor.ts';
import { sleep } from '../../shared/time.ts';

/** One read at a time for each namespace, so that the replies about one CR arrive in order. */
const READS = { total: { count: 4, bytes: 1 }, perNamespace: { count: 1, bytes: 1 }, smallBytes: 0 };
const RETRY_MS = 1000;

export interface CachedResource {
  bytes: number;
  metadata: Pick<Metadata, 'uid' | 'resourceVersion'>;
}

export interface ResourceStore {
  changed(object: CustomResource): void;
  deleted(object: KubeObject): void;
  /** What is cached under the object's name. */
  find(object: KubeObject): CachedResource | undefined;
  /** Interpreting a large CR takes long, so each namespace's CRs are stored in that namespace's turns. */
  processor: Pick<Processor, 'run'>;
}

/** Is told what a CR has cost, in order to find the large namespaces. */
export type Count = (object: KubeObject, bytes: number) => void;

export interface UnlistedResources {
  client: KubeClient;
  subject: Subject;
  store: ResourceStore;
  /** Hears of every event, since a namespace that floods the watch delays the names of all other CRs. */
  countEvent?: Count;
  /** Hears of each CR that is read for the first time. */
  countRead?: Count;
}

/** Keeps the store current, and resolves once `signal` is aborted. */
export function readUntilListed(
  { client, subject, store, countEvent, countRead }: UnlistedResources,
  signal: AbortSignal,
  log: Logger,
): Promise<void> {
  const { resource } = subject;
  const reads = new FairShare(READS);
  /** The version in the latest event, for each CR that waits to be read. */
  const versions = new Map<string, string | undefined>();

  const read = async (tenant: Tenant, metadata: Metadata): Promise<void> => {
    const { key } = tenant;
    const version = versions.get(key);
    versions.delete(key);
    const before = store.find({ metadata });
    if (signal.aborted || (before && !isNewer(version, before.metadata.resourceVersion))) return;
    const live = await client.get<CustomResource>(resource, metadata, { signal }).catch((error: unknown) => {
      if (signal.aborted) return undefined;
      log.warn(
        { kind: resource.kind, ...metadata, error: messageOf(error) },
        'cannot read a CR; it will be tried again',
      );
      void sleep(RETRY_MS, signal).then(() => enqueue({ ...metadata, resourceVersion: version }));
      return undefined;
    });
    if (live) await store.processor.run(tenant, () => signal.aborted || store.changed(live));
    if (signal.aborted) return;
    const cached = store.find({ metadata });
    // A CR that cannot be read is dropped like a deleted CR, or passes would go on with the spec from before the event.
    if (cached && !live) store.deleted({ metadata: { ...metadata, uid: cached.metadata.uid } });
    else if (cached && !before) countRead?.({ metadata }, cached.bytes);
  };
  const enqueue = ({ namespace = '', name, resourceVersion }: Metadata): void => {
    const key = `${namespace}/${name}`;
    const tenant = { namespace, key };
    if (!versions.has(key)) void reads.run(tenant, 0, () => read(tenant, { namespace, name }));
    if (isNewer(resourceVersion, versions.get(key))) versions.set(key, resourceVersion);
  };
  const heard = (object: KubeObject, eventBytes: number): void => {
    enqueue(object.metadata);
    countEvent?.(object, eventBytes);
  };
  const names = { ...subject, metadataOnly: true, startsFromCache: true };
  return new Watch(client, names, { listed: () => undefined, changed: heard, deleted: heard }).run(signal, log);
}
