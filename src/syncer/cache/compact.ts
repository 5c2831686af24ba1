// Makes the cached observation of a Secret or a ConfigMap as small as possible. Equal copies share one instance of the
// data that they have in common.
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import {
  abridged,
  BYTES_PER_KEY,
  type Hashed,
  keyMarkersIn,
  ObservedKeys,
  type ObservedObject,
  type Place,
} from '../../core/index.ts';
import { sizeOf } from '../../shared/api/size.ts';
import type { Labels } from '../../shared/kube/objects.ts';
import { type Cached, cached, type MemoryUse } from '../memory.ts';
import type { MemoryQuota } from './memory-quotas.ts';

/**
 * An ordinary copy takes about half of this. An object with more metadata than this is cached with only the labels and
 * annotations that a decision reads.
 */
const SMALL_BYTES = 6 * 1024;

export interface Compact extends ObservedObject {
  /** The memory that the observation takes by itself, and the memory of the keys that it shares with equal copies. */
  ownBytes: number;
  sharedBytes: number;
  /** The size of the metadata that was left out. */
  abridgedBytes: number;
  /** Set if its namespace has no room for more small observations. It is then treated like a large one. */
  isOverQuota: boolean;
}

function isCompact(observed: ObservedObject): observed is Compact {
  return 'ownBytes' in observed;
}

export function abridgedBytesOf(observed: ObservedObject | undefined): number {
  return observed && isCompact(observed) ? observed.abridgedBytes : 0;
}

export function isHeldWeakly(observed: ObservedObject): observed is Compact {
  return isCompact(observed) && (observed.isOverQuota || observed.ownBytes + observed.sharedBytes > SMALL_BYTES);
}

/** Charges up to SMALL_BYTES to the quota, and returns the observation as a cache should hold it. */
export function chargeAndCache(
  observed: ObservedObject,
  { namespace, key }: Place,
  quota: MemoryQuota,
): Cached<ObservedObject> {
  if (isCompact(observed))
    observed.isOverQuota = !quota.claimOrRelease(
      namespace,
      key,
      Math.min(observed.ownBytes + observed.sharedBytes, SMALL_BYTES),
    );
  return cached(observed, !isHeldWeakly(observed));
}

/**
 * Holds the observation in `memory`. Returns false, and holds nothing, if the observation needs more than `room` bytes.
 */
export function keepObserved(memory: MemoryUse, observed: Compact, room: number): boolean {
  const { keys, ownBytes, sharedBytes } = observed;
  // What the quota has covered is not counted again.
  const bytes = observed.isOverQuota ? ownBytes : Math.max(0, ownBytes - SMALL_BYTES);
  if (!memory.has(observed) && bytes + (memory.has(keys) ? 0 : sharedBytes) > room) return false;
  memory.add(keys, sharedBytes);
  memory.add(observed, bytes);
  return true;
}

/** Replaces each value of `entries` with the equal string from `like`, so that the text is in memory once. */
function shareText(entries: Record<string, string> = {}, like: Labels): void {
  for (const key in like) if (entries[key] === like[key]) entries[key] = like[key] ?? '';
}

function sizeOfKeys(keys: ObservedKeys): number {
  let bytes = keys.count * BYTES_PER_KEY + sizeOf(keys.annotations);
  for (const key of keys.digests.keys()) bytes += key.length;
  return bytes;
}

interface Recent {
  keys: WeakRef<ObservedKeys>;
  sharedBytes: number;
  /** The annotations of the first copy that had these keys. Empty if that copy was abridged. */
  annotations: Labels;
}

export class Compactor {
  private readonly recent = new LRUCache<string, Recent>({ max: 256 });
  /** By checksum. The Secrets of different CRs differ in their markers, and still share the digests of one content. */
  private readonly contents = new LRUCache<string, WeakRef<Hashed>>({ max: 256 });

  /** Replaces annotation values in place with equal strings, so the caller must own the metadata. */
  compact({ metadata: whole, copyMetadataDigest, immutable, blocksApply, keys: own }: ObservedObject): Compact {
    const wholeBytes = sizeOf(whole);
    const isAbridged = wholeBytes > SMALL_BYTES;
    const metadata = isAbridged ? abridged(whole) : whole;
    const { keys, sharedBytes, annotations } = this.equalsOf(own, isAbridged ? undefined : metadata.annotations);
    shareText(metadata.annotations, isAbridged ? keys.annotations : annotations);
    const ownBytes = isAbridged ? sizeOf(metadata) - sizeOf(keys.annotations) : wholeBytes;
    const abridgedBytes = wholeBytes - ownBytes;
    // The fields are listed one by one. V8 gives each object that is made by spreading a layout of its own, which makes
    // every use slow.
    return {
      metadata,
      copyMetadataDigest,
      immutable,
      blocksApply,
      keys,
      isAbridged,
      ownBytes,
      sharedBytes,
      abridgedBytes,
      isOverQuota: false,
    };
  }

  private equalsOf(own: ObservedKeys, annotations: Labels = {}): Omit<Recent, 'keys'> & { keys: ObservedKeys } {
    const markers = keyMarkersIn(own.annotations);
    const text = JSON.stringify([own.checksum, markers]);
    const id = text.length > SMALL_BYTES ? hash('sha256', text, 'base64') : text;
    const recent = this.recent.get(id);
    const known = recent?.keys.deref();
    if (recent && known) return { keys: known, sharedBytes: recent.sharedBytes, annotations: recent.annotations };
    const keys = new ObservedKeys(this.contents.get(own.checksum)?.deref() ?? own, markers);
    this.contents.set(own.checksum, new WeakRef(keys));
    const sharedBytes = sizeOfKeys(keys);
    this.recent.set(id, { keys: new WeakRef(keys), sharedBytes, annotations });
    return { keys, sharedBytes, annotations };
  }
}
