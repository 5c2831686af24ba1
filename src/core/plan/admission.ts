// What other admission webhooks make of a write. The copy records it, or every restart of the syncer would write again.
import { ADDED_KEYS, ALTERED_IN, ALTERED_KEYS, listOf, UNALTERED_CHECKSUM } from '../../shared/api/markers.ts';
import type { Labels, Metadata } from '../../shared/kube/objects.ts';
import { checksumOf, type Digests } from '../content/content.ts';
import { withAnnotations, withoutAnnotations } from './marks.ts';
import { addedKeysIn, type ObservedObject } from './observed.ts';
import type { Write } from './verdict.ts';

const MARKERS = [ADDED_KEYS, ALTERED_KEYS, UNALTERED_CHECKSUM, ALTERED_IN];

/** The markers for a write that leaves these keys in the copy. With no webhook at work there are none. */
export function admissionMarkers({ payload, observed, keep, marks }: Write, stored: Digests): Labels {
  if (stored === payload.digests) return {};
  const addedBefore = new Set(observed && addedKeysIn(observed));
  const theirs = new Set(keep.filter((key) => !addedBefore.has(key)));
  const added = [...stored.keys()].filter((key) => !payload.digests.has(key) && !theirs.has(key));
  const unaltered = new Map([...payload.digests].filter(([key, digest]) => stored.get(key) === digest));
  const altered = [...payload.digests.keys()].filter((key) => !unaltered.has(key));
  return {
    ...(added.length > 0 && { [ADDED_KEYS]: listOf(added) }),
    ...(altered.length > 0 && {
      [ALTERED_KEYS]: listOf(altered),
      // Not of the altered keys: a webhook may change those anew when these markers are written.
      [UNALTERED_CHECKSUM]: checksumOf(undefined, unaltered),
      [ALTERED_IN]: marks.generation,
    }),
  };
}

/** The metadata that the copy needs after the write, or undefined if it has that. */
export function withAdmissionNoted(write: Write, stored: ObservedObject): Metadata | undefined {
  const { metadata, digests } = stored;
  const markers = admissionMarkers(write, digests);
  if (MARKERS.every((key) => metadata.annotations?.[key] === markers[key])) return undefined;
  return withAnnotations(withoutAnnotations(metadata, ...MARKERS), markers);
}
