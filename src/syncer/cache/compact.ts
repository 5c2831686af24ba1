// Makes what is kept of a Secret or a ConfigMap as small as it can be. What equal copies have in common exists once.
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { abridged, BYTES_PER_KEY, KEY_MARKERS, ObservedKeys, type ObservedObject } from '../../core/index.ts';
import { sizeOf } from '../../shared/api/size.ts';
import type { Labels } from '../../shared/kube/objects.ts';
import type { Holdings } from '../memory.ts';

/** An ordinary copy takes about half of this. One that takes more is kept without others' labels and annotations. */
const SMALL_BYTES = 6 * 1024;

export interface Compact extends ObservedObject {
  /** What it takes in memory: by itself, and in the keys that it shares with its equals. */
  ownBytes: number;
  sharedBytes: number;
}

function isCompact(observed: ObservedObject): observed is Compact {
  return 'ownBytes' in observed;
}

export function isLarge(observed: ObservedObject): observed is Compact {
  return isCompact(observed) && observed.ownBytes + observed.sharedBytes > SMALL_BYTES;
}

/** Returns false, and holds nothing, if that would take more than `room`. */
export function holdObserved(holdings: Holdings, observed: Compact, room: number): boolean {
  const { keys, ownBytes, sharedBytes } = observed;
  // The first few KiB are what every copy takes.
  const bytes = Math.max(0, ownBytes - SMALL_BYTES);
  if (!holdings.has(observed) && bytes + (holdings.has(keys) ? 0 : sharedBytes) > room) return false;
  holdings.add(keys, sharedBytes);
  holdings.add(observed, bytes);
  return true;
}

/** Takes each value from `like` where that has the same text, so that the text is in memory once. */
function sharingText(entries: Labels | undefined, like: Labels): Labels | undefined {
  if (!entries) return undefined;
  const shared: Record<string, string> = { ...entries };
  for (const key in like) if (shared[key] === like[key]) shared[key] = like[key] ?? '';
  return shared;
}

function sizeOfKeys(keys: ObservedKeys): number {
  let bytes = keys.count * BYTES_PER_KEY + sizeOf(keys.annotations);
  for (const key of keys.digests.keys()) bytes += key.length;
  return bytes;
}

interface Recent {
  keys: WeakRef<ObservedKeys>;
  sharedBytes: number;
  /** Those of the first copy that had these keys, if it was small. */
  annotations: Labels;
}

export class Compactor {
  private readonly recent = new LRUCache<string, Recent>({ max: 256 });

  compact(observed: ObservedObject): Compact {
    const wholeBytes = sizeOf(observed.metadata);
    const isAbridged = wholeBytes > SMALL_BYTES;
    const metadata = isAbridged ? abridged(observed.metadata) : observed.metadata;
    const markers = KEY_MARKERS.flatMap((key): [string, string][] => {
      const value = metadata.annotations?.[key];
      return value === undefined ? [] : [[key, value]];
    });
    const id = hash('sha256', JSON.stringify([observed.keys.checksum, markers]), 'base64');
    let recent = this.recent.get(id);
    let keys = recent?.keys.deref();
    if (!recent || !keys) {
      keys = new ObservedKeys(observed.keys, Object.fromEntries(markers));
      const annotations = (!isAbridged && metadata.annotations) || {};
      recent = { keys: new WeakRef(keys), sharedBytes: sizeOfKeys(keys), annotations };
      this.recent.set(id, recent);
    }
    const annotations = sharingText(metadata.annotations, isAbridged ? keys.annotations : recent.annotations);
    return {
      ...observed,
      metadata: { ...metadata, annotations },
      isAbridged,
      keys,
      ownBytes: isAbridged ? sizeOf(metadata) - sizeOf(keys.annotations) : wholeBytes,
      sharedBytes: recent.sharedBytes,
    };
  }
}
