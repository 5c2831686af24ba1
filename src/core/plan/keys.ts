// An object's keys, and what its markers say about them. Nothing here depends on where the object is. So equal copies
// share one ObservedKeys, and any work that visits every key is done once for all those copies.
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

/**
 * The annotations that describe an object's keys. A checksum made with the revision key depends on the owner markers
 * too.
 */
export function keyMarkersIn(annotations: Labels): Labels {
  const names =
    CHECKSUM_KEY in annotations ? [...LISTS_AND_CHECKSUMS, CHECKSUM_KEY, OWNER, RELEASED_FROM] : LISTS_AND_CHECKSUMS;
  const markers: Record<string, string> = {};
  for (const name of names) if (annotations[name] !== undefined) markers[name] = annotations[name];
  return markers;
}

export const NO_KEYS: ReadonlySet<string> = new Set();

/**
 * `changing` is for a webhook that gives another value with every write, so that the altered values cannot be compared.
 */
export type AlteredValues = 'steady' | 'changing';

/** The checksum of our keys as a mutating webhook has left them. A key that the webhook removed counts as absent. */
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
  /** The checksum of the whole data as it is, whatever the checksum annotation claims. */
  readonly checksum: string;
  readonly size: number;
  /**
   * The keys that an admission webhook added. Writes leave these keys alone, and they do not keep a copy from being
   * deleted.
   */
  readonly added: ReadonlySet<string>;
  /** Our keys that an admission webhook changed or removed. */
  readonly altered: readonly string[];
  /** Unset if the markers list none, and so all but the added keys are ours. */
  private readonly listed: ReadonlySet<string> | undefined;
  private notOurs: readonly string[] | undefined;
  private edited: boolean | undefined;
  private ofOurs: string | undefined;
  private held: WeakMap<Digests, boolean> | undefined;

  constructor(
    { type, digests, checksum, size }: Hashed,
    readonly annotations: Labels = {},
  ) {
    const [listed, added] = [listIn(annotations, OUR_KEYS), listIn(annotations, ADDED_KEYS)];
    this.type = type;
    this.digests = digests;
    this.checksum = checksum;
    this.size = size;
    this.listed = listed && new Set(listed);
    this.added = added ? new Set(added) : NO_KEYS;
    this.altered = listIn(annotations, ALTERED_KEYS) ?? [];
  }

  /** How many keys the object names, in its data and its markers together. */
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

  /** The object's keys that are not ours. */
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

  /**
   * False if the object's checksums were made with another revision key, or for an owner that the markers no longer
   * name.
   */
  isVerifiable(key: RevisionKey | undefined): boolean {
    const id = this.annotations[CHECKSUM_KEY];
    return id === undefined || (id === key?.id && this.owner !== undefined);
  }

  /**
   * Whether somebody has changed our keys since we wrote them. An object that the revision key cannot verify counts as
   * edited. A user of the command line may have no revision key at all, and for that user such an object counts as
   * unedited.
   */
  isEdited(key: RevisionKey | undefined): boolean {
    if (!this.isVerifiable(key)) return key !== undefined;
    this.edited ??= !this.fitsMarkers(key);
    return this.edited;
  }

  /**
   * Whether our last write here had this plain checksum. If the markers cannot be verified, the data itself is
   * compared.
   */
  wasGiven(checksum: string, key: RevisionKey | undefined): boolean {
    if (!(CHECKSUM_KEY in this.annotations)) return this.annotations[CHECKSUM] === checksum;
    const dataTells = !this.isVerifiable(key) || (this.altered.length === 0 && !this.isEdited(key));
    return dataTells ? this.ourChecksum === checksum : this.records(CHECKSUM, checksum, key);
  }

  /** Whether the object has each of these keys with the same value. Further keys do not matter. */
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
