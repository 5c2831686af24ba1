// The data of a Secret or a ConfigMap, and its digests.

import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { compareText } from '../../shared/api/names.ts';
import type { DataObject } from '../../shared/kube/objects.ts';

export interface Entry {
  /** As on the wire: base64 in a Secret and in `binaryData`, text otherwise. */
  value: string;
  /** Whether the key is in a ConfigMap's `binaryData`. */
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

/** A content without its values. */
export interface Hashed {
  type: string | undefined;
  digests: Digests;
  checksum: string;
  /** About how many bytes the content takes with its values. */
  size: number;
}

export function entryOf(value: string, binary: boolean): Entry {
  return { value, binary, digest: hash('sha256', `${binary ? 'b' : 't'}${value}`, 'base64') };
}

export function contentOf({ type, data = {}, binaryData = {} }: DataObject): Content {
  const entries = new Map<string, Entry>();
  for (const key of Object.keys(data)) entries.set(key, entryOf(data[key] ?? '', false));
  for (const key of Object.keys(binaryData)) entries.set(key, entryOf(binaryData[key] ?? '', true));
  return { type, entries };
}

export function only({ type, entries }: Content, isKept: (key: string) => boolean): Content {
  return { type, entries: new Map([...entries].filter(([key]) => isKept(key))) };
}

export function bytesOf({ value, binary }: Pick<Entry, 'value' | 'binary'>, { type }: Pick<Content, 'type'>): Buffer {
  return Buffer.from(value, binary || type !== undefined ? 'base64' : 'utf8');
}

/** The entry for these bytes in a Secret of this type or, if `type` is unset, in a ConfigMap. */
export function entryFor(bytes: Buffer, type: string | undefined): Entry {
  const isText = type === undefined && isUtf8(bytes);
  return entryOf(bytes.toString(isText ? 'utf8' : 'base64'), type === undefined && !isText);
}

export function fieldsOf({ type, entries }: Content): Pick<DataObject, 'type' | 'data' | 'binaryData'> {
  // Without a prototype, so that `__proto__` is a key like any other.
  const [text, binaryData] = [Object.create(null), Object.create(null)] as [
    Record<string, string>,
    Record<string, string>,
  ];
  for (const [key, { value, binary }] of entries) (binary ? binaryData : text)[key] = value;
  // To the API server, `data: {}` is a change to an immutable Secret that has no keys.
  const data = type !== undefined && entries.size === 0 ? undefined : text;
  return { type, data, ...(Object.keys(binaryData).length > 0 && { binaryData }) };
}

/**
 * Every copy stores this checksum, so it is a stored format. JSON keeps keys and values apart, so no two contents
 * collide.
 */
export function checksumOf(type: string | undefined, digests: Digests): string {
  const sorted = [...digests].sort(([a], [b]) => compareText(a, b));
  return hash('sha256', JSON.stringify([type ?? null, sorted]), 'hex');
}

export function hashed({ type, entries }: Content): Hashed {
  const digests = new Map<string, string>();
  for (const [key, { digest }] of entries) digests.set(key, digest);
  return { type, digests, checksum: checksumOf(type, digests), size: sizeOfContent({ type, entries }) };
}

/** What one key takes in memory besides its name and value: its digest, and its slots in maps. */
export const BYTES_PER_KEY = 150;

/** About how many bytes the content takes in memory. */
export function sizeOfContent({ entries }: Content): number {
  let size = 0;
  for (const [key, { value }] of entries) size += key.length + value.length + BYTES_PER_KEY;
  return size;
}
