import type { Reference } from '../../shared/api/address.ts';
import { checksumOf, type Digests, type Hashed } from '../content/content.ts';
import { admissionMarkers } from './admission.ts';
import { changeMarker } from './change-times.ts';
import { marked, released, unmarked } from './marks.ts';
import { type Observation, observeObject } from './observed.ts';
import { type Change, isWrite } from './verdict.ts';

function digestsWhere(digests: Digests | undefined, isKept: (key: string) => boolean): [string, string][] {
  return [...(digests ?? [])].filter(([key]) => isKept(key));
}

function holding(type: string | undefined, entries: Iterable<[string, string]>): Hashed {
  const digests = new Map(entries);
  // The size only paces requests, and none is sent for an outcome.
  return { type, digests, checksum: checksumOf(type, digests), size: 0 };
}

/** What would be observed at the place after the change, if the API server did just as it was asked. Displaced data is left out. */
export function outcomeOf(change: Change, owner: Reference, revision: number, now: number): Observation {
  if (isWrite(change)) {
    const { action, place, observed, payload, marks, keep } = change;
    const kept = action === 'update' ? observed : undefined;
    const type = kept ? kept.keys.type : payload.type;
    const content =
      keep.size === 0 && type === payload.type
        ? payload
        : holding(type, [...digestsWhere(kept?.keys.digests, (key) => keep.has(key)), ...payload.digests]);
    const before = observed?.metadata ?? { namespace: place.namespace, name: place.name };
    const metadata = marked(before, marks, revision, now, {
      ...admissionMarkers(change, content.digests),
      ...changeMarker(change, now),
    });
    return observeObject({ metadata, immutable: kept?.immutable }, content);
  }
  const { metadata, immutable, keys } = change.observed;
  if (change.action === 'delete') return 'absent';
  if (change.action === 'release') return observeObject({ metadata: released(metadata, owner), immutable }, keys);
  const theirs = digestsWhere(keys.digests, (key) => !keys.isOurs(key));
  return observeObject({ metadata: unmarked(metadata), immutable }, holding(keys.type, theirs));
}
