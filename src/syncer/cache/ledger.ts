import {
  type Document,
  isPresent,
  type Observation,
  type ObservedObject,
  ownerNamedBy,
  type Place,
  placeOf,
} from '../../core/index.ts';
import type { DataKind } from '../../shared/api/address.ts';
import { ALSO_MANAGED_BY, isFilledStub } from '../../shared/api/markers.ts';
import { isNewer, type Metadata } from '../../shared/kube/objects.ts';
import { ifInMemory } from '../memory.ts';
import { chargeAndCache } from './compact.ts';
import type { MemoryQuota } from './memory-quotas.ts';
import { ENTRY_BYTES } from './memory-quotas.ts';
import { Multimap } from './multimap.ts';

/**
 * What is known of one address. Every change makes a new slot, so a read can tell from the slot's identity whether
 * anything has happened since the read began.
 */
export interface Slot {
  readonly place: Place;
  /** The newest resourceVersion heard of. Unset before the first event, read or write. */
  readonly version: string | undefined;
  readonly exists: boolean;
  /** The key of the CR that the object names, or for a stray the result of `straysKey`. */
  readonly owner: string | undefined;
  /** Whether the object is a stub that the CR `owner` fills. */
  readonly isStub?: boolean;
  /** Whether a managed copy was here until someone else deleted it. */
  readonly lost: boolean;
  /** The deployment tool that also managed the lost copy. */
  readonly lostTool?: string | undefined;
  /** Unset when this version has not been read. */
  readonly observation: Observation | WeakRef<ObservedObject> | undefined;
  /** This version with its data, if it was read as a source or a revision. */
  readonly document?: WeakRef<Document> | undefined;
}

/** A copy as a list showed it. `observation` is set if the list included the copy's data. */
export interface Listed {
  metadata: Metadata;
  observation?: Slot['observation'];
}

export interface LedgerListener {
  /** `owners` are the CRs that the object named before and after. `by` is the CR that made the change, if one did. */
  changed(key: string, owners: readonly (string | undefined)[], by?: string): void;
  isWanted(key: string): boolean;
  ownerWithUid(uid: string): string | undefined;
}

/** The key under which the ledger and the queue know a CR's strays in one namespace. No name can contain an @. */
export function straysKey(ownerKey: string, namespace: string): string {
  return `${ownerKey}@${namespace}`;
}

export function parseStraysKey(key: string): { ownerKey: string; namespace: string } | undefined {
  const [ownerKey = '', namespace] = key.split('@');
  return namespace === undefined ? undefined : { ownerKey, namespace };
}

/** Older than any real version. */
const LONG_AGO = '0';

function wasCopy(slot: Slot | undefined): boolean {
  return slot !== undefined && (slot.lost || slot.owner !== undefined);
}

function emptied(place: Place, version: string | undefined, lost: boolean): Slot {
  return {
    place,
    version: version ?? LONG_AGO,
    exists: false,
    owner: undefined,
    lost,
    observation: lost ? 'deleted' : 'absent',
  };
}

/**
 * Orders the news about Secrets and ConfigMaps, which comes from watches, reads and our own writes. It keeps copies,
 * and addresses that someone has asked about. Anything else leaves nothing in memory.
 */
export class Ledger {
  private readonly slots = new Map<string, Slot>();
  private readonly byOwner = new Multimap<Place>();
  private readonly stubsByNamespace = new Multimap<Place>();
  /**
   * Events for addresses that are being written. The events wait for the write's reply, whose version tells the event
   * of our own write from another writer's.
   */
  private readonly backlogs = new Map<string, (() => void)[]>();

  constructor(
    private readonly productNamespace: string,
    private readonly listener: LedgerListener,
    private readonly quotas: Record<'entries' | 'contents', MemoryQuota>,
  ) {}

  objectAt(key: string): Observation | undefined {
    return ifInMemory(this.slots.get(key)?.observation);
  }

  versionAt(key: string): string | undefined {
    return this.slots.get(key)?.version;
  }

  formerToolAt(key: string): string | undefined {
    return this.slots.get(key)?.lostTool;
  }

  copiesOf(ownerKey: string): Iterable<Place> {
    return this.byOwner.get(ownerKey);
  }

  isStub(key: string): boolean {
    return this.slots.get(key)?.isStub === true;
  }

  stubsIn(namespace: string): Iterable<Place> {
    return this.stubsByNamespace.get(namespace);
  }

  owners(): Iterable<string> {
    return this.byOwner.keys();
  }

  /** Counts all of the CR's strays among its copies again. */
  returnStrays(ownerKey: string): void {
    const prefix = straysKey(ownerKey, '');
    for (const owner of this.owners())
      if (owner.startsWith(prefix)) for (const { key } of this.copiesOf(owner)) this.setStray(key, ownerKey, false);
  }

  /** Moves an object from the CR's copies to its strays, or back. A new version that names the same CR stays a stray. */
  setStray(key: string, ownerKey: string, isStray: boolean): void {
    const slot = this.slots.get(key);
    const ofStrays = straysKey(ownerKey, slot?.place.namespace ?? '');
    const [from, to] = isStray ? [ownerKey, ofStrays] : [ofStrays, ownerKey];
    if (slot?.owner !== from) return;
    this.put({ ...slot, owner: to });
    this.listener.changed(key, [to], from);
  }

  /** From now on, events for this address are kept. */
  track(place: Place): Slot {
    return (
      this.slots.get(place.key) ??
      this.put({ place, version: undefined, exists: false, owner: undefined, lost: false, observation: undefined })
    );
  }

  /** Drops an address that nobody needs any more. */
  tidy(key: string): void {
    const slot = this.slots.get(key);
    if (!slot || slot.owner || this.listener.isWanted(key)) return;
    this.slots.delete(key);
    for (const quota of [this.quotas.entries, this.quotas.contents]) quota.release(slot.place.namespace, key);
  }

  /** Whether there is room for an object that is kept only because it names this CR. If so, the room is taken. */
  admit(place: Place, ownerKey: string): boolean {
    return this.slots.has(place.key) || this.charge(place, ownerKey);
  }

  /** For a place that has become a target, which the CR's own quota covers. */
  uncharge({ namespace, key }: Place): void {
    this.quotas.entries.release(namespace, key);
  }

  /** For a copy outside the targets. Without room, the copy is left out as if no event had shown it. */
  keepOutsideTargets(place: Place, ownerKey: string): boolean {
    const slot = this.slots.get(place.key);
    if (!slot || this.charge(place, ownerKey)) return true;
    this.put({ ...slot, version: LONG_AGO, owner: undefined, isStub: false, observation: undefined });
    this.tidy(place.key);
    return false;
  }

  private charge({ namespace, key }: Place, ownerKey: string): boolean {
    return this.quotas.entries.claim(namespace, key, ENTRY_BYTES + 2 * key.length + ownerKey.length);
  }

  /** Forgets the object's content, so that the next pass reads the address again. */
  distrust(key: string): void {
    const slot = this.slots.get(key);
    if (slot) this.put({ ...slot, observation: undefined, document: undefined });
  }

  event(kind: DataKind, metadata: Metadata, exists: boolean, observation?: Slot['observation']): void {
    const place = placeOf(kind, metadata);
    const backlog = this.backlogs.get(place.key);
    if (backlog) {
      backlog.push(() => this.event(kind, metadata, exists));
      return;
    }
    const before = this.slots.get(place.key);
    const version = metadata.resourceVersion;
    if (before && !isNewer(version, before.version)) return;
    const owner = exists ? this.ownerAt(place, metadata) : undefined;
    if (!before && !(owner && this.admit(place, owner))) return;
    const wasKnownGone = !exists && before?.observation !== undefined && !before.exists;
    this.put(
      exists
        ? { place, version, exists, owner, isStub: !!owner && isFilledStub(metadata), lost: false, observation }
        : { ...emptied(place, version, wasCopy(before)), lostTool: metadata.annotations?.[ALSO_MANAGED_BY] },
    );
    if (!wasKnownGone) this.listener.changed(place.key, [before?.owner, owner]);
    this.tidy(place.key);
  }

  /**
   * Takes in a list of the managed copies in one watch's scope. Any other slot in that scope may have missed events,
   * and must be read again. `listedAt` is the list's version, given if another watch may have delivered events during
   * the list. Slots newer than `listedAt` are kept.
   */
  relisted(kind: DataKind, namespace: string | undefined, copies: readonly Listed[], listedAt?: string): void {
    const listed = new Map(copies.map(({ metadata }) => [placeOf(kind, metadata).key, metadata]));
    this.expire(kind, namespace, ({ place, version }) => {
      if (version === undefined) return true;
      return (
        listed.get(place.key)?.resourceVersion !== version && !(listedAt !== undefined && isNewer(version, listedAt))
      );
    });
    for (const { metadata, observation } of copies) this.event(kind, metadata, true, observation);
  }

  /** After missed events, for sources and other objects that the coming list of copies will not show. */
  expireAllButCopies(kind: DataKind, namespace: string | undefined): void {
    this.expire(kind, namespace, ({ owner }) => owner === undefined);
  }

  /** Has these slots of one watch's scope read again, and lets any version replace theirs. */
  private expire(kind: DataKind, namespace: string | undefined, isDoubtful: (slot: Slot) => boolean): void {
    for (const slot of this.slots.values()) {
      const { place, owner } = slot;
      if (place.kind !== kind || (namespace ?? place.namespace) !== place.namespace || !isDoubtful(slot)) continue;
      this.put({ ...slot, version: LONG_AGO, observation: undefined, document: undefined });
      this.listener.changed(place.key, [owner]);
    }
  }

  /**
   * Takes in the reply to a read. `asked` is the slot as it was when the read began, and the reply is dropped if the
   * slot has changed since.
   */
  read(asked: Slot, observed: ObservedObject | undefined, document?: Document): void {
    if (this.slots.get(asked.place.key) !== asked) return;
    const after = this.put(
      observed
        ? { ...this.holding(asked.place, observed), document: document && new WeakRef(document) }
        : { ...emptied(asked.place, asked.version, wasCopy(asked)), lostTool: asked.lostTool },
    );
    // The watch event for this version will now be dropped as already known, so the listener must be told of the change
    // here.
    const isNews =
      asked.version !== undefined &&
      (after.exists !== asked.exists || (after.exists && after.version !== asked.version));
    if (isNews || after.owner !== asked.owner) this.listener.changed(asked.place.key, [asked.owner, after.owner]);
    this.tidy(asked.place.key);
  }

  /**
   * Runs a write that was planned on `seen`, unless the object has changed since or another CR is writing the same
   * address. `send` resolves to the object after the write, or to undefined if the object is gone. Returns whether
   * `send` ran.
   */
  async write(
    place: Place,
    seen: ObservedObject | undefined,
    by: string,
    send: () => Promise<ObservedObject | undefined>,
  ): Promise<boolean> {
    const rival = this.backlogs.get(place.key);
    if (rival) return new Promise((resolve) => rival.push(() => resolve(false)));
    const before = this.slots.get(place.key);
    const known = ifInMemory(before?.observation);
    // A creation needs no read first, since the API server refuses the creation if an object exists at the address.
    const isAsSeen = known ? (isPresent(known) ? known : undefined) === seen : !seen && before?.version === undefined;
    if (!before || !isAsSeen) return false;
    const backlog: (() => void)[] = [];
    this.backlogs.set(place.key, backlog);
    try {
      const observed = await send();
      const after = this.put(observed ? this.holding(place, observed) : emptied(place, before.version, false));
      this.listener.changed(place.key, [before.owner, after.owner], by);
      return true;
    } finally {
      this.backlogs.delete(place.key);
      for (const replay of backlog) replay();
      this.tidy(place.key);
    }
  }

  private holding(place: Place, observed: ObservedObject): Slot {
    const { metadata } = observed;
    const owner = this.ownerAt(place, metadata);
    return {
      place,
      version: metadata.resourceVersion,
      exists: true,
      owner,
      isStub: !!owner && isFilledStub(metadata),
      lost: false,
      observation: chargeAndCache(observed, place, this.quotas.contents),
    };
  }

  ownerOf(metadata: Metadata): string | undefined {
    return metadata.namespace === this.productNamespace ? undefined : ownerNamedBy(metadata, this.listener);
  }

  private ownerAt({ key, namespace }: Place, metadata: Metadata): string | undefined {
    const [named, before] = [this.ownerOf(metadata), this.slots.get(key)?.owner];
    return named !== undefined && before === straysKey(named, namespace) ? before : named;
  }

  private put(slot: Slot): Slot {
    const { key, namespace } = slot.place;
    const formerOwner = this.slots.get(key)?.owner;
    if (formerOwner !== slot.owner) {
      if (formerOwner) this.byOwner.remove(formerOwner, key);
      if (slot.owner) this.byOwner.add(slot.owner, key, slot.place);
    }
    if (slot.isStub) this.stubsByNamespace.add(namespace, key, slot.place);
    else if (this.isStub(key)) this.stubsByNamespace.remove(namespace, key);
    if (typeof slot.observation !== 'object') this.quotas.contents.release(namespace, key);
    this.slots.set(key, slot);
    return slot;
  }
}
