import type { Projection } from '../../shared/api/intent.ts';
import {
  type Content,
  checksumOf,
  type Digests,
  type Entries,
  type Entry,
  fieldsOf,
  type Hashed,
  hashed,
  sizeOfContent,
} from './content.ts';
import { satisfiesType } from './secret-types.ts';

/** The wanted content of a CR's copies. It is hashed and serialised once, however many targets there are. */
export class Payload implements Content, Hashed {
  readonly digests: Digests;
  readonly checksum: string;
  /** About how many bytes it takes in memory. */
  readonly size: number;
  private serialised: Buffer | undefined;
  private otherChecksums: Map<string | undefined, string> | undefined;

  constructor(
    readonly type: string | undefined,
    readonly entries: Entries,
    /** The source's name for each key that was renamed. */
    readonly origins: ReadonlyMap<string, string>,
    /** Keys that the spec lists and the source lacks. */
    readonly missingKeys: readonly string[],
  ) {
    ({ digests: this.digests, checksum: this.checksum } = hashed(this));
    this.size = sizeOfContent(this);
  }

  static of({ type, entries }: Content): Payload {
    return new Payload(type, entries, new Map(), []);
  }

  /** The checksum that these keys have in a Secret of another type. */
  checksumAs(type: string | undefined): string {
    if (type === this.type) return this.checksum;
    this.otherChecksums ??= new Map();
    const checksum = this.otherChecksums.get(type) ?? checksumOf(type, this.digests);
    this.otherChecksums.set(type, checksum);
    return checksum;
  }

  /** The end of a copy's JSON: `,"type":...,"data":{...}}`. */
  get jsonTail(): Buffer {
    this.serialised ??= Buffer.from(`,${JSON.stringify(fieldsOf(this)).slice(1)}`);
    return this.serialised;
  }
}

/** Two keys of the source would have the same name in the copy. */
export interface Collision {
  collidesAt: string;
}

/** Filters the keys, then renames them. */
export function project({ type, entries }: Content, { include, exclude, renames }: Projection): Payload | Collision {
  const [included, excluded, newNames] = [include && new Set(include), new Set(exclude), new Map(renames)];
  const projected = new Map<string, Entry>();
  const origins = new Map<string, string>();
  for (const [key, entry] of entries) {
    if (excluded.has(key) || included?.has(key) === false) continue;
    const name = newNames.get(key) ?? key;
    if (projected.has(name)) return { collidesAt: name };
    projected.set(name, entry);
    if (name !== key) origins.set(name, key);
  }
  const keepsType = satisfiesType(type, (key) => projected.has(key) && !origins.has(key));
  const missingKeys = [...(included ?? [])].filter((key) => !entries.has(key) && !excluded.has(key));
  return new Payload(keepsType ? type : 'Opaque', projected, origins, missingKeys);
}
