// The requests that change a copy. Each names the version that it was planned on, so a stale writer does no harm.

import {
  admissionMarkers,
  type Content,
  changeMarker,
  contentOf,
  displacedTo,
  lastAppliedContent,
  leftKeysMarker,
  type MetadataUpdate,
  marked,
  type Notice,
  noticeOfDisplacement,
  noticeOfNoRestore,
  type ObservedObject,
  Payload,
  type Place,
  type Removal,
  type RevisionKey,
  released,
  unmarked,
  type Write,
  withAdmissionNoted,
  withAnnotations,
  withoutAnnotations,
  writersOf,
} from '../../core/index.ts';
import { keyOf, type Reference } from '../../shared/api/address.ts';
import { DISPLACED_CHECKSUM, DISPLACED_TO, isCopy, OUR_KEYS } from '../../shared/api/markers.ts';
import { satisfiesType } from '../../shared/api/secret-types.ts';
import { ApiError, tolerate } from '../../shared/kube/api-error.ts';
import { type KubeClient, UNCHECKED } from '../../shared/kube/client.ts';
import { type DataObject, LAST_APPLIED, type Labels, type Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import type { Clock } from '../../shared/time.ts';
import { observeReply } from '../cache/field-tracking.ts';
import { DisplacedStore, type Saved } from './displaced.ts';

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

/** An object that has others' keys is never replaced, so it must be able to hold the data as it stands. */
function canTake({ otherwise, observed: { immutable, keys } }: Removal, { entries }: Saved): boolean {
  const has = (key: string): boolean => entries.has(key) || keys.others.includes(key);
  return otherwise === 'delete' || (!immutable && satisfiesType(keys.type, has));
}

/** Is told what the owner of the object should know. */
export type Tell = (notice: Notice) => void;

/** What a write does about data that is not ours. */
interface Displacement {
  /** The saved keys that come back, since the write takes ours of the same names away. */
  restored: Content['entries'];
  markers: Labels;
  /** What the write makes obsolete. */
  spent?: Saved | undefined;
}

const NO_DISPLACEMENT: Displacement = { restored: new Map(), markers: {} };

/** Each method returns the object as it left it, or undefined if it is gone. */
export class Writer {
  private readonly displaced: DisplacedStore;

  constructor(
    private readonly client: KubeClient,
    private readonly key: RevisionKey,
    private readonly clock: Clock,
  ) {
    this.displaced = new DisplacedStore(client, key);
  }

  async write(planned: Write, revision: number, owner: Reference, tell: Tell): Promise<ObservedObject | undefined> {
    const { action, place, observed, marks, keep } = planned;
    const { restored, markers, spent } = observed
      ? await this.displace(planned, observed, owner, tell)
      : NO_DISPLACEMENT;
    const write = restored.size > 0 ? { ...planned, keep: new Set([...keep, ...restored.keys()]) } : planned;
    const { metadata: before, payload }: { metadata: Metadata; payload: Payload } = observed
      ? await this.buildOn(write, observed, restored)
      : { metadata: { namespace: place.namespace, name: place.name }, payload: write.payload.whole() };
    const base = dropsLastApplied(planned, before, payload) ? withoutAnnotations(before, LAST_APPLIED) : before;
    const now = this.clock();
    const metadata = marked(base, marks, revision, now, {
      ...admissionMarkers(write, payload.digests),
      ...changeMarker(planned, now),
      ...markers,
    });

    const stuck = observed && action === 'replace' && (await this.makeRoom(place, observed, metadata, payload));
    if (stuck) return stuck;
    const stored =
      observed && action === 'update'
        ? await this.update(place, metadata, observed.immutable, payload)
        : await this.create(place, metadata, payload);
    if (write.displaces) tell(noticeOfDisplacement(owner, markers[DISPLACED_TO] ?? ''));
    if (spent) await this.displaced.discard(place, spent);
    return this.noteAdmission(write, payload, stored);
  }

  async remove(removal: Removal, owner: Reference, tell: Tell): Promise<ObservedObject | undefined> {
    const { action, otherwise = 'release', place, observed } = removal;
    switch (action) {
      case 'delete':
        return this.delete(place, observed);
      case 'release':
        return this.updateMetadata({ place, observed, edit: (metadata) => released(metadata, owner, this.key) });
      case 'withdraw':
        return this.handBack(removal, undefined);
      case 'restore': {
        const saved = await this.displaced.read(place, observed.metadata.annotations);
        if (saved && canTake(removal, saved)) return this.handBack(removal, saved);
        const left = await this.remove({ ...removal, action: otherwise }, owner, tell);
        tell(noticeOfNoRestore(displacedTo(observed.metadata) ?? ''));
        return left;
      }
    }
  }

  async updateMetadata({ place, observed, edit }: Omit<MetadataUpdate, 'cause'>): Promise<ObservedObject> {
    const live = await this.readWhole(place, observed);
    return (await this.update(place, edit(live.metadata), observed.immutable, Payload.of(contentOf(live)))).observed;
  }

  /** Saves what the write would take from its owner, and finds the saved keys that it frees. */
  private async displace(write: Write, observed: ObservedObject, owner: Reference, tell: Tell): Promise<Displacement> {
    const { place, payload, marks, keep, displaces } = write;
    const { metadata, keys } = observed;
    const { [DISPLACED_TO]: name, [DISPLACED_CHECKSUM]: checksum = '' } = metadata.annotations ?? {};
    if (name === undefined && !displaces && keep.size === 0) return NO_DISPLACEMENT;
    const isFreed = (key: string): boolean =>
      OUR_KEYS in marks.annotations && !payload.digests.has(key) && !keep.has(key);
    const freesKeys = [...keys.digests.keys()].some(isFreed);
    const saved = displaces || freesKeys ? await this.displaced.read(place, metadata.annotations) : undefined;
    if (freesKeys && name !== undefined && !saved) tell(noticeOfNoRestore(name));
    // One key cannot be saved twice. The earlier object then stays, and no copy points to it.
    const earlier = displaces?.some((key) => saved?.entries.has(key)) ? undefined : saved;
    const restored = new Map([...(earlier?.entries ?? [])].filter(([key]) => keys.digests.has(key) && isFreed(key)));
    const left = leftKeysMarker([
      ...writersOf(observed, keep),
      ...[...(earlier?.writers ?? [])].filter(([key]) => restored.has(key)),
    ]);
    if (!displaces && restored.size === 0)
      return {
        restored,
        markers: name === undefined ? left : { ...left, [DISPLACED_TO]: name, [DISPLACED_CHECKSUM]: checksum },
      };

    const taken = new Set(displaces);
    const live = displaces
      ? only(contentOf(await this.readWhole(place, observed)), (key) => taken.has(key)).entries
      : [];
    const entries = new Map([...[...(earlier?.entries ?? [])].filter(([key]) => !restored.has(key)), ...live]);
    const writers = new Map([...(earlier?.writers ?? []), ...writersOf(observed, taken)]);
    const record =
      displaces || entries.size > 0
        ? await this.displaced.save(place, keyOf(owner), { type: earlier?.type ?? keys.type, entries, writers })
        : {};
    return { restored, markers: { ...left, ...record }, spent: record[DISPLACED_TO] === name ? undefined : earlier };
  }

  /** Takes our keys and markers off the object, and puts back what was saved. The saved object goes last. */
  private async handBack(
    { place, observed, otherwise }: Removal,
    saved: Saved | undefined,
  ): Promise<ObservedObject | undefined> {
    const { keys, immutable } = observed;
    const isOursAlone = saved !== undefined && otherwise === 'delete';
    const live = await this.readWhole(place, observed);
    const theirs = only(contentOf(live), (key) => !keys.isOurs(key) && !isOursAlone).entries;
    const entries = new Map([...(saved?.entries ?? []), ...theirs]);
    const type = !isOursAlone
      ? keys.type
      : satisfiesType(saved.type, (key) => entries.has(key))
        ? saved.type
        : 'Opaque';
    const payload = Payload.of({ type, entries });
    const left = leftKeysMarker([...(saved?.writers ?? []), ...writersOf(observed, theirs.keys())]);
    const metadata = withAnnotations(unmarked(live.metadata), left);

    const replaces = immutable || type !== keys.type;
    const stuck = replaces && (await this.makeRoom(place, observed, metadata, payload));
    if (stuck) return stuck;
    const stored = await (replaces
      ? this.create(place, metadata, payload)
      : this.update(place, metadata, false, payload));
    if (saved) await this.displaced.discard(place, saved);
    return stored.observed;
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
  private async buildOn(
    write: Write,
    observed: ObservedObject,
    restored: Content['entries'],
  ): Promise<{ metadata: Metadata; payload: Payload }> {
    const { action, place, keep } = write;
    const payload = write.payload.whole();
    const isAllOurs = action === 'replace' || (keep.size === 0 && observed.keys.type === payload.type);
    if (isAllOurs && !observed.isAbridged) return { metadata: observed.metadata, payload };
    const live = await this.readWhole(place, observed);
    if (isAllOurs) return { metadata: live.metadata, payload };
    const { type, entries } = only(contentOf(live), (key) => keep.has(key));
    return {
      metadata: live.metadata,
      payload: Payload.of({ type, entries: new Map([...entries, ...restored, ...payload.entries]) }),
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
