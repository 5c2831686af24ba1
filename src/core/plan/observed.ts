import {
  ADDED_KEYS,
  ADMITTED_CHECKSUM,
  ALTERED_KEYS,
  CHECKSUM,
  listIn,
  OUR_KEYS,
  REVISION,
  WANTED_TYPE,
} from '../../shared/api/markers.ts';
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
  /** Set if the API server takes us for the owner of fields that Helm, Argo CD or Flux may want to apply. */
  blocksApply?: boolean;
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

/** The keys that an admission webhook added. They are left alone, and go with the copy. */
export function addedKeysIn({ metadata }: ObservedObject): string[] {
  return listIn(metadata.annotations, ADDED_KEYS) ?? [];
}

/** The keys that a managed or released object says are ours. */
export function ourKeysIn(observed: ObservedObject): string[] {
  const added = new Set(addedKeysIn(observed));
  return (
    listIn(observed.metadata.annotations, OUR_KEYS) ?? [...observed.digests.keys()].filter((key) => !added.has(key))
  );
}

/** Those of our keys that an admission webhook changed or removed. */
export function alteredKeysIn({ metadata }: ObservedObject): string[] {
  return listIn(metadata.annotations, ALTERED_KEYS) ?? [];
}

/** A webhook that changes a value anew with every write leaves nothing to compare that value with. */
export type AlteredValues = 'steady' | 'changing';

/** Of our keys as a webhook has left them. A key that it removed counts as absent. */
export function admittedChecksum(
  stored: Digests,
  ours: readonly string[],
  altered: readonly string[],
  values: AlteredValues,
): string {
  const unknown = new Set(values === 'changing' ? altered : []);
  const digestOf = (key: string): string => (unknown.has(key) ? 'any' : (stored.get(key) ?? 'absent'));
  return checksumOf(undefined, new Map([...ours, ...altered].map((key) => [key, digestOf(key)])));
}

/** Whether somebody has changed our keys since they were stored. */
export function isEdited(observed: ObservedObject): boolean {
  const { metadata, digests, type, checksum } = observed;
  const { annotations = {} } = metadata;
  if (ALTERED_KEYS in annotations) {
    const isAdmitted = (values: AlteredValues): boolean =>
      annotations[ADMITTED_CHECKSUM] ===
      admittedChecksum(digests, ourKeysIn(observed), alteredKeysIn(observed), values);
    return !isAdmitted('steady') && !isAdmitted('changing');
  }
  if (![OUR_KEYS, ADDED_KEYS, WANTED_TYPE].some((key) => key in annotations)) return annotations[CHECKSUM] !== checksum;
  const ours = new Set(ourKeysIn(observed));
  const ofOurs = new Map([...digests].filter(([key]) => ours.has(key)));
  return annotations[CHECKSUM] !== checksumOf(annotations[WANTED_TYPE] ?? type, ofOurs);
}

/** The revision that was last written here, or 0. */
export function revisionOn(observed: ObservedObject | undefined): number {
  return Number(observed?.metadata.annotations?.[REVISION]) || 0;
}
