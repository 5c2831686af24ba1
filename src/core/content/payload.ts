import { hash } from 'node:crypto';
import type { Projection } from '../../shared/api/intent.ts';
import { listOf } from '../../shared/api/markers.ts';
import { satisfiesType } from '../../shared/api/secret-types.ts';
import type { Filter } from '../../shared/api/template.ts';
import {
  bytesOf,
  type Content,
  checksumOf,
  type Digests,
  type Entries,
  type Entry,
  entryFor,
  fieldsOf,
  type Hashed,
  hashed,
} from './content.ts';
import { filteredName } from './filters.ts';
import { SharedDigests } from './shared-digests.ts';

/** Where the name of a copy's namespace goes into the value of a key: at which byte, and through which filters. */
export type Slot = [key: string, offset: number, filters: Filter[]];

/** Stands in for `${namespace.name}` where content is checked. Any name is as good as another in JSON or YAML. */
export const ANY_NAMESPACE = 'namespace';

/** What one copy is to hold. */
export interface CopyContent extends Hashed {
  /** About how many bytes it takes in memory, with its values. */
  readonly size: number;
  /** The checksum that these keys have in a Secret of another type. */
  checksumAs(type: string | undefined): string;
  /** The keys, as a marker lists them. The text is in memory once, however many namespaces there are. */
  keyList(): string;
  /** The content with its values. Those may have to be built first, so call this only when the digests will not do. */
  whole(): Payload;
}

/** The wanted content of a CR's copies. It is hashed and serialised once, however many targets there are. */
export class Payload implements Content, CopyContent {
  readonly digests: Digests;
  readonly checksum: string;
  readonly size: number;
  private byNamespace: Map<string, CopyContent> | undefined;
  private shared: SharedDigests | undefined;
  private listed: string | undefined;
  private serialised: Buffer | undefined;
  private otherChecksums: Map<string | undefined, string> | undefined;

  constructor(
    readonly type: string | undefined,
    readonly entries: Entries,
    /** The source's name for each key that was renamed. */
    readonly origins: ReadonlyMap<string, string>,
    /** Keys that the spec lists and the source lacks. */
    readonly missingKeys: readonly string[],
    /** Where the namespace's name goes, in order. The values in `entries` lack that name. */
    readonly slots: readonly Slot[] = [],
  ) {
    const { digests, checksum, size } = hashed(this);
    this.digests = digests;
    this.checksum = slots.length === 0 ? checksum : hash('sha256', JSON.stringify([checksum, slots]), 'hex');
    this.size = size;
  }

  static of({ type, entries }: Content): Payload {
    return new Payload(type, entries, new Map(), []);
  }

  /**
   * The content for one namespace. Each namespace keeps only the digests of the keys with slots, or memory would grow
   * with the number of targets times the size of the data.
   */
  in(namespace: string): CopyContent {
    if (this.slots.length === 0) return this;
    this.byNamespace ??= new Map();
    const content = this.byNamespace.get(namespace) ?? this.withoutValues(namespace);
    this.byNamespace.set(namespace, content);
    return content;
  }

  keyList(): string {
    return (this.listed ??= listOf(this.digests.keys()));
  }

  whole(): this {
    return this;
  }

  /** No closure here may mention `filled`, which would keep its values in memory. */
  private withoutValues(namespace: string): CopyContent {
    const { type } = this;
    const filled = this.filledIn(namespace);
    this.shared ??= new SharedDigests(this.digests, new Set(filled.keys()));
    const digests = this.shared.with(filled);
    const checksum = digests.checksumAs(type);
    let { size } = this;
    for (const [key, { value }] of filled) size += value.length - (this.entries.get(key)?.value.length ?? 0);
    return {
      type,
      digests,
      checksum,
      size,
      checksumAs: (other) => (other === type ? checksum : digests.checksumAs(other)),
      keyList: () => this.keyList(),
      whole: () => Payload.of({ type, entries: new Map([...this.entries, ...this.filledIn(namespace)]) }),
    };
  }

  /** The keys that have slots, with their values in this namespace. */
  private filledIn(namespace: string): Entries {
    const entries = new Map<string, Entry>();
    for (const key of new Set(this.slots.map(([each]) => each))) {
      const bytes = bytesOf(this.entries.get(key) ?? { value: '', binary: false }, this);
      const parts: Buffer[] = [];
      let from = 0;
      for (const [, offset, filters] of this.slots.filter(([each]) => each === key)) {
        parts.push(bytes.subarray(from, offset), filteredName(namespace, filters));
        from = offset;
      }
      entries.set(key, entryFor(Buffer.concat([...parts, bytes.subarray(from)]), this.type));
    }
    return entries;
  }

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

/** Gives a test of whether the filter lets a key of the source through. */
export function keyFilter({ include, exclude }: Projection): (key: string) => boolean {
  const [included, excluded] = [include && new Set(include), new Set(exclude)];
  return (key) => !excluded.has(key) && included?.has(key) !== false;
}

/** Filters the keys, then renames them. */
export function project({ type, entries }: Content, projection: Projection): Payload | Collision {
  const [passes, newNames] = [keyFilter(projection), new Map(projection.renames)];
  const projected = new Map<string, Entry>();
  const origins = new Map<string, string>();
  for (const [key, entry] of entries) {
    if (!passes(key)) continue;
    const name = newNames.get(key) ?? key;
    if (projected.has(name)) return { collidesAt: name };
    projected.set(name, entry);
    if (name !== key) origins.set(name, key);
  }
  const keepsType = satisfiesType(type, (key) => projected.has(key) && !origins.has(key));
  const missingKeys = [...new Set(projection.include)].filter((key) => !entries.has(key) && passes(key));
  return new Payload(keepsType ? type : 'Opaque', projected, origins, missingKeys);
}
