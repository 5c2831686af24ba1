import { CHECKSUM, listIn, OUR_KEYS, REVISION } from '../../shared/api/markers.ts';
import type { DataObject, Metadata } from '../../shared/kube/objects.ts';
import { type Content, checksumOf, contentOf, type Digests, digestsOf } from '../content/content.ts';

/** One version of a Secret or a ConfigMap, with digests of data that was really read or written. */
export interface ObservedObject {
  metadata: Metadata;
  type: string | undefined;
  immutable: boolean;
  digests: Digests;
  /** Of the whole content, whatever the annotation claims. */
  checksum: string;
}

/** What is at an address. `deleted` is `absent` where someone else removed a managed copy. */
export type Observation = ObservedObject | 'absent' | 'deleted';

export function isPresent(observation: Observation | undefined): observation is ObservedObject {
  return typeof observation === 'object';
}

export function observeObject(object: DataObject, { type, entries }: Content = contentOf(object)): ObservedObject {
  const digests = digestsOf(entries);
  return {
    metadata: object.metadata,
    type,
    immutable: object.immutable ?? false,
    digests,
    checksum: checksumOf(type, digests),
  };
}

/** The keys that a managed or released object says are ours. */
export function ourKeysIn({ metadata, digests }: ObservedObject): string[] {
  return listIn(metadata.annotations, OUR_KEYS) ?? [...digests.keys()];
}

/** What the checksum annotation would be, had nobody edited our keys. */
function checksumOfOurKeys(observed: ObservedObject): string {
  if (observed.metadata.annotations?.[OUR_KEYS] === undefined) return observed.checksum;
  const ours = new Set(ourKeysIn(observed));
  return checksumOf(observed.type, new Map([...observed.digests].filter(([key]) => ours.has(key))));
}

export function isEdited(observed: ObservedObject): boolean {
  return observed.metadata.annotations?.[CHECKSUM] !== checksumOfOurKeys(observed);
}

/** The revision that was last written here, or 0. */
export function revisionOn(observed: ObservedObject | undefined): number {
  return Number(observed?.metadata.annotations?.[REVISION]) || 0;
}
