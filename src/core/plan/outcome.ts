import type { Reference } from '../../shared/api/address.ts';
import { checksumOf, type Digests } from '../content/content.ts';
import { admissionMarkers } from './admission.ts';
import { marked, released, unmarked, withAnnotations } from './marks.ts';
import { type Observation, ourKeysIn } from './observed.ts';
import { type Change, isWrite } from './verdict.ts';

function only(digests: Digests | undefined, isKept: (key: string) => boolean): [string, string][] {
  return [...(digests ?? [])].filter(([key]) => isKept(key));
}

/** What would be observed at the place after the change, if the API server did just as it was asked. */
export function outcomeOf(change: Change, owner: Reference, revision: number, now: number): Observation {
  if (isWrite(change)) {
    const { action, place, observed, payload, marks, keep } = change;
    const kept = action === 'update' ? observed : undefined;
    const type = kept ? kept.type : payload.type;
    const digests =
      keep.length > 0
        ? new Map([...only(kept?.digests, (key) => keep.includes(key)), ...payload.digests])
        : payload.digests;
    const metadata = withAnnotations(
      marked(observed?.metadata ?? { namespace: place.namespace, name: place.name }, marks, revision, now),
      admissionMarkers(change, digests),
    );
    const checksum =
      digests === payload.digests && type === payload.type ? payload.checksum : checksumOf(type, digests);
    return { metadata, type, immutable: kept?.immutable ?? false, digests, checksum };
  }
  const { action, observed } = change;
  if (action === 'delete') return 'absent';
  if (action === 'release') return { ...observed, metadata: released(observed.metadata, owner) };
  const ours = new Set(ourKeysIn(observed));
  const digests = new Map(only(observed.digests, (key) => !ours.has(key)));
  return { ...observed, metadata: unmarked(observed.metadata), digests, checksum: checksumOf(observed.type, digests) };
}
