// What an object holds, and what its markers say about that. Nothing here depends on where the object is, so equal copies
// share one, and what takes a look at every key is worked out once for all of them.
import {
  ADDED_KEYS,
  ADMITTED_CHECKSUM,
  ALTERED_KEYS,
  CHECKSUM,
  CHECKSUM_KEY,
  lastOwnerIn,
  listIn,
  OUR_KEYS,
  OWNER,
  RELEASED_FROM,
  WANTED_TYPE,
} from '../../shared/api/markers.ts';
import type { Labels } from '../../shared/kube/objects.ts';
import { checksumOf, type Digests, type Hashed } from '../content/content.ts';
import type { RevisionKey } from '../content/revision-key.ts';

const LISTS_AND_CHECKSUMS = [CHECKSUM, OUR_KEYS, ADDED_KEYS, ALTERED_KEYS, ADMITTED_CHECKSUM, WANTED_TYPE];

/** Of an object's annotations, those that describe its keys. A keyed checksum depends on the owner too. */
export function keyMarkersIn(annotations: Labels): Labels {
  const names =
    CHECKSUM_KEY in annotations ? [...LISTS_AND_CHECKSUMS, CHECKSUM_KEY, OWNER, RELEASED_FROM] : LISTS_AND_CHECKSUMS;
  const markers: Record<string, string> = {};
  for (const name of names) if (annotations[name] !== undefined) markers[name] = annotations[name];
  return markers;
}

export const NO_KEYS: ReadonlySet<string> = new Set();

/** A webhook that changes a value anew with every write leaves nothing to compare that value with. */
export type AlteredValues = 'steady' | 'changing';

/** Of our keys as a webhook has left them. A key that it removed counts as absent. */
export function admittedChecksum(
  stored: Digests,
  ours: readonly string[],
  altered: readonly string[],
  values: AlteredValues,
): string {
  const unknown = new Set(values === 'changing' ? altered : []);
  const digestOf = (key: string): string => (unknown.has(key) ? 'any' : (stored.get(key) ?? 'absent'));
  return checksumOf(undefined, new Map([...ours, ...altered].map((key) => [key, digestOf(key)])));
}

export class ObservedKeys implements Hashed {
  readonly type: string | undefined;
  readonly digests: Digests;
  /** Of the whole content, whatever the annotation claims. */
  readonly checksum: string;
  /** The keys that an admission webhook added. They are left alone, and go with the copy. */
  readonly added: ReadonlySet<string>;
  /** Those of our keys that an admission webhook changed or removed. */
  readonly altered: readonly string[];
  /** Unset if the markers list none, and so all but the added keys are ours. */
  private readonly listed: ReadonlySet<string> | undefined;
  private notOurs: readonly string[] | undefined;
  private edited: boolean | undefined;
  private ofOurs: string | undefined;
  private held: WeakMap<Digests, boolean> | undefined;

  constructor(
    { type, digests, checksum }: Hashed,
    readonly annotations: Labels = {},
  ) {
    const [listed, added] = [listIn(annotations, OUR_KEYS), listIn(annotations, ADDED_KEYS)];
    this.type = type;
    this.digests = digests;
    this.checksum = checksum;
    this.listed = listed && new Set(listed);
    this.added = added ? new Set(added) : NO_KEYS;
    this.altered = listIn(annotations, ALTERED_KEYS) ?? [];
  }

  /** How many keys it names, in its data and its markers together. */
  get count(): number {
    return this.digests.size + (this.listed?.size ?? 0) + this.added.size + this.altered.length;
  }

  /** Whether a managed or released object says that this key is ours. */
  isOurs(key: string): boolean {
    return this.listed?.has(key) ?? (this.digests.has(key) && !this.added.has(key));
  }

  get ours(): string[] {
    return this.listed ? [...this.listed] : [...this.digests.keys()].filter((key) => this.isOurs(key));
  }

  /** The keys that it has, and that are not ours. */
  get others(): readonly string[] {
    this.notOurs ??= [...this.digests.keys()].filter((key) => !this.isOurs(key));
    return this.notOurs;
  }

  /** The plain checksum of our keys as they are now. */
  get ourChecksum(): string {
    const { annotations, digests } = this;
    this.ofOurs ??= [OUR_KEYS, ADDED_KEYS, WANTED_TYPE].some((key) => key in annotations)
      ? checksumOf(annotations[WANTED_TYPE] ?? this.type, new Map([...digests].filter(([key]) => this.isOurs(key))))
      : this.checksum;
    return this.ofOurs;
  }

  /** False if its checksums were keyed with another revision key, or for an owner that it no longer names. */
  isVerifiable(key: RevisionKey | undefined): boolean {
    const id = this.annotations[CHECKSUM_KEY];
    return id === undefined || (id === key?.id && this.owner !== undefined);
  }

  /**
   * Whether somebody has changed our keys since they were stored. What the revision key cannot verify counts as edited.
   * A user of the command line may have no key at all, and then takes the object as it stands.
   */
  isEdited(key: RevisionKey | undefined): boolean {
    if (!this.isVerifiable(key)) return key !== undefined;
    this.edited ??= !this.fitsMarkers(key);
    return this.edited;
  }

  /** Whether the content with this plain checksum was the last to be written here. If that cannot be verified, the data tells. */
  wasGiven(checksum: string, key: RevisionKey | undefined): boolean {
    if (!(CHECKSUM_KEY in this.annotations)) return this.annotations[CHECKSUM] === checksum;
    const dataTells = !this.isVerifiable(key) || (this.altered.length === 0 && !this.isEdited(key));
    return dataTells ? this.ourChecksum === checksum : this.records(CHECKSUM, checksum, key);
  }

  /** Whether it has each of these keys with that value, whatever else it has. */
  holds({ digests, checksum }: Hashed): boolean {
    if (checksum === this.checksum) return true;
    if (digests.size > this.digests.size) return false;
    this.held ??= new WeakMap();
    const holds = this.held.get(digests) ?? [...digests].every(([key, digest]) => this.digests.get(key) === digest);
    this.held.set(digests, holds);
    return holds;
  }

  private get owner(): string | undefined {
    return lastOwnerIn(this.annotations);
  }

  private records(marker: string, plain: string, key: RevisionKey | undefined): boolean {
    const { annotations, owner = '' } = this;
    return annotations[marker] === (key && CHECKSUM_KEY in annotations ? key.checksum(owner, plain) : plain);
  }

  private fitsMarkers(key: RevisionKey | undefined): boolean {
    if (!(ALTERED_KEYS in this.annotations)) return this.records(CHECKSUM, this.ourChecksum, key);
    const isAdmitted = (values: AlteredValues): boolean =>
      this.records(ADMITTED_CHECKSUM, admittedChecksum(this.digests, this.ours, this.altered, values), key);
    return isAdmitted('steady') || isAdmitted('changing');
  }
}
