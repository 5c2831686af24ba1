// The requests that change a copy. Each names the version that it was planned on, so a stale writer does no harm.

import {
  contentOf,
  type Entries,
  marked,
  type ObservedObject,
  ourKeysIn,
  Payload,
  type Place,
  type Removal,
  released,
  unmarked,
  type Write,
  withoutLastApplied,
  withoutPendingRestarts,
} from '../../core/index.ts';
import type { Reference } from '../../shared/api/address.ts';
import { ApiError, tolerate } from '../../shared/kube/api-error.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { DataObject, KubeObject, Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import type { Clock } from '../../shared/time.ts';
import { withoutOwnTracking } from '../cache/field-tracking.ts';

function bodyOf({ kind }: Place, metadata: Metadata, immutable: boolean, payload: Payload): Buffer[] {
  const head = JSON.stringify({ apiVersion: 'v1', kind, metadata, immutable: immutable || undefined });
  return [Buffer.from(head.slice(0, -1)), payload.jsonTail];
}

function asWritten(reply: KubeObject, immutable: boolean, { type, digests, checksum }: Payload): ObservedObject {
  return { metadata: withoutOwnTracking(reply.metadata), type, immutable, digests, checksum };
}

function holding(type: string | undefined, entries: Entries): Payload {
  return new Payload(type, entries, new Map(), []);
}

/** Each method returns the object as it left it, or undefined if it is gone. */
export class Writer {
  constructor(
    private readonly client: KubeClient,
    private readonly clock: Clock,
  ) {}

  async write(write: Write, revision: number): Promise<ObservedObject | undefined> {
    const { action, place, observed, marks } = write;
    const mark = (metadata: Metadata): Metadata => marked(metadata, marks, revision, this.clock());
    if (!observed) return this.create(place, mark({ namespace: place.namespace, name: place.name }), write.payload);

    const payload = await this.withKeptKeys(write, observed);
    const losesKeys = [...observed.digests.keys()].some((key) => !payload.entries.has(key));
    const metadata = mark(losesKeys ? withoutLastApplied(observed.metadata) : observed.metadata);
    return action === 'replace'
      ? this.replace(place, observed, metadata, payload)
      : this.update(place, metadata, observed.immutable, payload);
  }

  async remove({ action, place, observed }: Removal, owner: Reference): Promise<ObservedObject | undefined> {
    if (action === 'delete') return this.delete(place, observed);
    const entries = await this.readEntries(place, observed);
    if (action === 'release')
      return this.update(
        place,
        released(observed.metadata, owner),
        observed.immutable,
        holding(observed.type, entries),
      );
    const ours = new Set(ourKeysIn(observed));
    const theirs = new Map([...entries].filter(([key]) => !ours.has(key)));
    return this.update(place, unmarked(observed.metadata), false, holding(observed.type, theirs));
  }

  /** Changes nothing but the one annotation, so it may be done to a held copy too. */
  async clearRestarts(place: Place, observed: ObservedObject): Promise<ObservedObject> {
    const entries = await this.readEntries(place, observed);
    return this.update(
      place,
      withoutPendingRestarts(observed.metadata),
      observed.immutable,
      holding(observed.type, entries),
    );
  }

  /** In `merge` mode the object keeps its other keys and, if we joined it, its own type. */
  private async withKeptKeys({ action, place, payload, keep }: Write, observed: ObservedObject): Promise<Payload> {
    const { type } = observed;
    if (action === 'replace' || (!keep?.length && type === payload.type)) return payload;
    const kept = new Set(keep);
    const theirs = [...(await this.readEntries(place, observed))].filter(([key]) => kept.has(key));
    return holding(type, new Map([...theirs, ...payload.entries]));
  }

  private async readEntries(place: Place, { metadata }: ObservedObject): Promise<Entries> {
    const live = await this.client.get<DataObject>(RESOURCES[place.kind], place);
    if (!live || live.metadata.resourceVersion !== metadata.resourceVersion)
      throw new ApiError(409, 'Conflict', 'it has changed');
    return contentOf(live).entries;
  }

  private async create(place: Place, metadata: Metadata, payload: Payload, dryRun?: 'All'): Promise<ObservedObject> {
    const body = bodyOf(place, metadata, false, payload);
    return asWritten(
      await this.client.create(RESOURCES[place.kind], place.namespace, body, { metadataOnly: true, query: { dryRun } }),
      false,
      payload,
    );
  }

  private async update(
    place: Place,
    metadata: Metadata,
    immutable: boolean,
    payload: Payload,
  ): Promise<ObservedObject> {
    const body = bodyOf(place, metadata, immutable, payload);
    return asWritten(
      await this.client.replace(RESOURCES[place.kind], place, body, { metadataOnly: true }),
      immutable,
      payload,
    );
  }

  private async delete(place: Place, observed: ObservedObject): Promise<ObservedObject | undefined> {
    const stuck = await this.client.delete(RESOURCES[place.kind], observed.metadata);
    return stuck && { ...observed, metadata: withoutOwnTracking(stuck.metadata) };
  }

  private async replace(
    place: Place,
    observed: ObservedObject,
    wanted: Metadata,
    payload: Payload,
  ): Promise<ObservedObject> {
    const { namespace, name, labels, annotations, ownerReferences } = wanted;
    const metadata = { namespace, name, labels, annotations, ownerReferences };
    // Validation and admission come before storage, so "already exists" means that all else would pass.
    await this.create(place, metadata, payload, 'All').catch(tolerate(409));
    return (await this.delete(place, observed)) ?? this.create(place, metadata, payload);
  }
}
