import type { Projection } from '../../shared/api/intent.ts';
import { type Content, checksumOf, type Digests, digestsOf, type Entries, type Entry, fieldsOf } from './content.ts';
import { satisfiesType } from './secret-types.ts';

/** The wanted content of a CR's copies. It is hashed and serialised once, however many targets there are. */
export class Payload implements Content {
  readonly digests: Digests;
  readonly checksum: string;
  private serialised: Buffer | undefined;

  constructor(
    readonly type: string | undefined,
    readonly entries: Entries,
    /** The source's name for each key that was renamed. */
    readonly origins: ReadonlyMap<string, string>,
    /** Keys that the spec lists and the source lacks. */
    readonly missingKeys: readonly string[],
  ) {
    this.digests = digestsOf(entries);
    this.checksum = checksumOf(type, this.digests);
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
