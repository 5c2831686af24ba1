import { createHash } from 'node:crypto';
import { compareText } from '../../shared/api/names.ts';
import type { DataObject } from '../../shared/kube/objects.ts';

export interface Entry {
  /** As on the wire: base64 in a Secret and in `binaryData`, text otherwise. */
  value: string;
  /** Whether it is in a ConfigMap's `binaryData`. */
  binary: boolean;
  digest: string;
}

/** Maps, because `__proto__` and `constructor` are legal keys. */
export type Entries = ReadonlyMap<string, Entry>;
export type Digests = ReadonlyMap<string, string>;

/** What a Secret or a ConfigMap holds. */
export interface Content {
  /** Unset for a ConfigMap. */
  type: string | undefined;
  entries: Entries;
}

export function entryOf(value: string, binary: boolean): Entry {
  const digest = createHash('sha256')
    .update(binary ? 'b' : 't')
    .update(value)
    .digest('base64');
  return { value, binary, digest };
}

export function contentOf({ type, data = {}, binaryData = {} }: DataObject): Content {
  const entries = new Map<string, Entry>();
  for (const [key, value] of Object.entries(data)) entries.set(key, entryOf(value ?? '', false));
  for (const [key, value] of Object.entries(binaryData)) entries.set(key, entryOf(value ?? '', true));
  return { type, entries };
}

export function fieldsOf({ type, entries }: Content): Pick<DataObject, 'type' | 'data' | 'binaryData'> {
  const field = (binary: boolean): Record<string, string> =>
    Object.fromEntries([...entries].flatMap(([key, entry]) => (entry.binary === binary ? [[key, entry.value]] : [])));
  const binaryData = field(true);
  // To the API server, `data: {}` is a change to an immutable Secret that has no keys.
  const data = type !== undefined && entries.size === 0 ? undefined : field(false);
  return { type, data, ...(Object.keys(binaryData).length > 0 && { binaryData }) };
}

export function digestsOf(entries: Entries): Digests {
  return new Map([...entries].map(([key, { digest }]) => [key, digest]));
}

/** Stored on every copy, so this is a format. JSON keeps keys and values apart: no two contents share one. */
export function checksumOf(type: string | undefined, digests: Digests): string {
  const sorted = [...digests].sort(([a], [b]) => compareText(a, b));
  return createHash('sha256')
    .update(JSON.stringify([type ?? null, sorted]))
    .digest('hex');
}
