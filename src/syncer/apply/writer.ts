// The requests that change a copy. Each names the version that it was planned on, so a stale writer does no harm.

import {
  admissionMarkers,
  type Content,
  changeMarker,
  contentOf,
  type MetadataUpdate,
  marked,
  type ObservedObject,
  Payload,
  type Place,
  type Removal,
  type RevisionKey,
  released,
  unmarked,
  type Write,
  withAdmissionNoted,
  withoutAnnotations,
} from '../../core/index.ts';
import type { Reference } from '../../shared/api/address.ts';
import { isCopy } from '../../shared/api/markers.ts';
import { isRecord } from '../../shared/api/schema.ts';
import { ApiError, tolerate } from '../../shared/kube/api-error.ts';
import { type KubeClient, UNCHECKED } from '../../shared/kube/client.ts';
import { type DataObject, LAST_APPLIED, type Metadata } from '../../shared/kube/objects.ts';
import { lastAppliedIn } from '../../shared/kube/redact.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import type { Clock } from '../../shared/time.ts';
import { observeReply } from '../cache/field-tracking.ts';

function bodyOf({ kind }: Place, metadata: Metadata, immutable: boolean, payload: Payload): Buffer[] {
  const head = JSON.stringify({ apiVersion: 'v1', kind, metadata, immutable: immutable || undefined });
  return [Buffer.from(head.slice(0, -1)), payload.jsonTail];
}

/** Compares the text as it came, so that a thousand replies need no hashing. */
function holdsExactly({ type, data = {}, binaryData = {} }: DataObject, payload: Payload): boolean {
  if (type !== payload.type || Object.keys(data).length + Object.keys(binaryData).length !== payload.entries.size)
    return false;
  for (const [key, { value, binary }] of payload.entries) if ((binary ? binaryData : data)[key] !== value) return false;
  return true;
}

interface Stored {
  observed: ObservedObject;
  content: Payload;
}

/** The reply to a write is the object as it was stored, after other admission webhooks have changed it. */
function storedAs(reply: DataObject, sent: Payload): Stored {
  const content = holdsExactly(reply, sent) ? sent : Payload.of(contentOf(reply));
  return { content, observed: observeReply(reply, content) };
}

function only({ type, entries }: Content, isKept: (key: string) => boolean): Content {
  return { type, entries: new Map([...entries].filter(([key]) => isKept(key))) };
}

function lastAppliedContent({ annotations }: Metadata): Content {
  const applied = lastAppliedIn(annotations);
  const field = (name: string, encoding: BufferEncoding = 'utf8'): Record<string, string> => {
    const map = isRecord(applied) && isRecord(applied[name]) ? applied[name] : {};
    return Object.fromEntries(
      Object.entries(map).flatMap(([key, text]) =>
        typeof text === 'string' ? [[key, Buffer.from(text).toString(encoding)]] : [],
      ),
    );
  };
  const data = { ...field('data'), ...field('stringData', 'base64') };
  return contentOf({ metadata: { name: '' }, data, binaryData: field('binaryData') });
}

/**
 * kubectl's annotation holds an object's data, and so would keep a key that leaves a copy, or a value that is replaced. That
 * one may be revoked later, when there is nothing left to write.
 */
function dropsLastApplied({ observed, revokes }: Write, before: Metadata, { entries }: Payload): boolean {
  if (!observed || !(LAST_APPLIED in (before.annotations ?? {}))) return false;
  const { digests } = observed.keys;
  if (revokes || [...digests.keys()].some((key) => !entries.has(key))) return true;
  return (
    isCopy(before) &&
    [...lastAppliedContent(before).entries].some(
      ([key, { digest }]) => digest === digests.get(key) && digest !== entries.get(key)?.digest,
    )
  );
}

/** Each method returns the object as it left it, or undefined if it is gone. */
export class Writer {
  constructor(
    private readonly client: KubeClient,
    private readonly key: RevisionKey,
    private readonly clock: Clock,
  ) {}

  async write(write: Write, revision: number): Promise<ObservedObject | undefined> {
    const { action, place, observed, marks } = write;
    const { metadata: before, payload }: { metadata: Metadata; payload: Payload } = observed
      ? await this.buildOn(write, observed)
      : { metadata: { namespace: place.namespace, name: place.name }, payload: write.payload.whole() };
    const base = dropsLastApplied(write, before, payload) ? withoutAnnotations(before, LAST_APPLIED) : before;
    const now = this.clock();
    const metadata = marked(base, marks, revision, now, {
      ...admissionMarkers(write, payload.digests),
      ...changeMarker(write, now),
    });

    const stuck = observed && action === 'replace' && (await this.makeRoom(place, observed, metadata, payload));
    if (stuck) return stuck;
    const stored =
      observed && action === 'update'
        ? await this.update(place, metadata, observed.immutable, payload)
        : await this.create(place, metadata, payload);
    return this.noteAdmission(write, payload, stored);
  }

  async remove({ action, place, observed }: Removal, owner: Reference): Promise<ObservedObject | undefined> {
    if (action === 'delete') return this.delete(place, observed);
    if (action === 'release')
      return this.updateMetadata({ place, observed, edit: (metadata) => released(metadata, owner, this.key) });
    const live = await this.readWhole(place, observed);
    const theirs = Payload.of(only(contentOf(live), (key) => !observed.keys.isOurs(key)));
    return (await this.update(place, unmarked(live.metadata), false, theirs)).observed;
  }

  async updateMetadata({ place, observed, edit }: Omit<MetadataUpdate, 'cause'>): Promise<ObservedObject> {
    const live = await this.readWhole(place, observed);
    return (await this.update(place, edit(live.metadata), observed.immutable, Payload.of(contentOf(live)))).observed;
  }

  /** The markers pass through the same webhooks as the write that they describe. Most change nothing a second time. */
  private async noteAdmission(write: Write, sent: Payload, first: Stored): Promise<ObservedObject> {
    const { place } = write;
    const noted = withAdmissionNoted(write, first.observed, 'steady');
    if (!noted) return first.observed;
    const { observed } = await this.update(place, noted, first.observed.immutable, first.content);
    const renoted =
      observed.keys.checksum !== first.observed.keys.checksum && withAdmissionNoted(write, observed, 'changing');
    // With what was first sent, so that the webhook's change is not in the copy several times over.
    return renoted ? (await this.update(place, renoted, observed.immutable, sent)).observed : observed;
  }

  /** An update leaves the object others' keys, and its type. It is read only if the write needs more than was observed. */
  private async buildOn(write: Write, observed: ObservedObject): Promise<{ metadata: Metadata; payload: Payload }> {
    const { action, place, keep } = write;
    const payload = write.payload.whole();
    const isAllOurs = action === 'replace' || (keep.size === 0 && observed.keys.type === payload.type);
    if (isAllOurs && !observed.isAbridged) return { metadata: observed.metadata, payload };
    const live = await this.readWhole(place, observed);
    if (isAllOurs) return { metadata: live.metadata, payload };
    const { type, entries } = only(contentOf(live), (key) => keep.has(key));
    return {
      metadata: live.metadata,
      payload: Payload.of({ type, entries: new Map([...entries, ...payload.entries]) }),
    };
  }

  /** The version that was observed, with metadata that is fit to be sent back. */
  private async readWhole(place: Place, { metadata, keys }: ObservedObject): Promise<DataObject> {
    const live = await this.client.get<DataObject>(RESOURCES[place.kind], place);
    if (!live || live.metadata.resourceVersion !== metadata.resourceVersion)
      throw new ApiError(409, 'Conflict', 'it has changed');
    return { ...live, metadata: observeReply(live, keys).metadata };
  }

  private async create(place: Place, wanted: Metadata, payload: Payload, dryRun?: 'All'): Promise<Stored> {
    const { namespace, name, labels, annotations, ownerReferences } = wanted;
    const body = bodyOf(place, { namespace, name, labels, annotations, ownerReferences }, false, payload);
    return storedAs(
      await this.client.create(RESOURCES[place.kind], namespace, body, { query: { ...UNCHECKED, dryRun } }),
      payload,
    );
  }

  private async update(place: Place, metadata: Metadata, immutable: boolean, payload: Payload): Promise<Stored> {
    const body = bodyOf(place, metadata, immutable, payload);
    return storedAs(await this.client.replace(RESOURCES[place.kind], place, body, { query: UNCHECKED }), payload);
  }

  private async delete(place: Place, observed: ObservedObject): Promise<ObservedObject | undefined> {
    const stuck = await this.client.delete(RESOURCES[place.kind], observed.metadata);
    return stuck && observeReply(stuck, observed.keys);
  }

  /** Deletes the object, once its replacement is known to be valid. Returns it if a finalizer keeps it. */
  private async makeRoom(
    place: Place,
    observed: ObservedObject,
    metadata: Metadata,
    payload: Payload,
  ): Promise<ObservedObject | undefined> {
    // Validation and admission come before storage, so "already exists" means that all else would pass.
    await this.create(place, metadata, payload, 'All').catch(tolerate(409));
    return this.delete(place, observed);
  }
}
