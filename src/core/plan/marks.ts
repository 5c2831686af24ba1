// The metadata that we put on a copy, and how it joins what others have put there.
import { keyOf, type Reference } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import * as marker from '../../shared/api/markers.ts';
import { deploymentToolOf, inheritsAnnotation, inheritsLabel } from '../../shared/api/other-tools.ts';
import type { Labels, Metadata, OwnerReference } from '../../shared/kube/objects.ts';
import { timestamp } from '../../shared/time.ts';
import { checksumOf } from '../content/content.ts';
import type { Payload } from '../content/payload.ts';

export interface Marks {
  labels: Labels;
  annotations: Labels;
  /** Set with each write. Its value does not count towards being in sync. */
  timeAnnotation: string | undefined;
  ownerReference: OwnerReference | undefined;
  /** Of the CR. It is written only to a copy that a webhook has altered. */
  generation: string;
}

/** What a copy takes over of its source's metadata. */
export interface Inherited {
  labels: Labels;
  annotations: Labels;
}

export const NOTHING_INHERITED: Inherited = { labels: {}, annotations: {} };

function without(entries: Labels = {}, isDropped: (key: string) => boolean): Labels {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !isDropped(key)));
}

export function inheritedFrom({ labels, annotations }: Metadata, { metadata }: Intent): Inherited {
  return {
    labels: without(labels, (key) => !inheritsLabel(metadata.inheritLabels, key)),
    annotations: without(annotations, (key) => !inheritsAnnotation(metadata.inheritAnnotations, key)),
  };
}

/** The markers that say whose a copy is, and nothing about its content. */
function ownerMarks({ owner, source, legacyMarkers }: Intent): Pick<Marks, 'labels' | 'annotations'> {
  return {
    labels: { ...legacyMarkers.labels, [marker.MANAGED]: 'true' },
    annotations: {
      ...legacyMarkers.signature,
      ...legacyMarkers.annotations,
      [marker.OWNER]: keyOf(owner),
      [marker.OWNER_UID]: owner.uid,
      [marker.SOURCE]: `${source.namespace}/${source.name}`,
    },
  };
}

/** `joined` is the object that we merge into, if we did not create it. It keeps its own type. */
export function marksFor(
  intent: Intent,
  payload: Payload,
  inherited: Inherited,
  joined?: { type: string | undefined },
): Marks {
  const { metadata, legacyMarkers } = intent;
  const checksum = joined ? checksumOf(joined.type, payload.digests) : payload.checksum;
  const labels = { ...inherited.labels, ...metadata.labels };
  const annotations = { ...inherited.annotations, ...metadata.annotations };
  const [ourLabels, ourAnnotations] = [labels, annotations].map((each) => marker.listOf(Object.keys(each)));
  const ofOwner = ownerMarks(intent);
  return {
    labels: { ...labels, ...ofOwner.labels },
    annotations: {
      ...annotations,
      ...ofOwner.annotations,
      ...(legacyMarkers.checksumAnnotation && { [legacyMarkers.checksumAnnotation]: checksum }),
      [marker.CHECKSUM]: checksum,
      ...(intent.merge && { [marker.OUR_KEYS]: marker.listOf(payload.entries.keys()) }),
      ...(joined && { [marker.JOINED]: 'true' }),
      ...(ourLabels && { [marker.OUR_LABELS]: ourLabels }),
      ...(ourAnnotations && { [marker.OUR_ANNOTATIONS]: ourAnnotations }),
    },
    timeAnnotation: legacyMarkers.timeAnnotation,
    ownerReference: legacyMarkers.ownerReference,
    generation: String(intent.generation),
  };
}

export function withAnnotations<Bearer extends { annotations?: Labels }>(bearer: Bearer, more: Labels): Bearer {
  return { ...bearer, annotations: { ...bearer.annotations, ...more } };
}

export function withoutAnnotations(metadata: Metadata, ...keys: string[]): Metadata {
  return { ...metadata, annotations: without(metadata.annotations, (key) => keys.includes(key)) };
}

export function includesAll(actual: Labels | undefined, wanted: Labels): boolean {
  for (const key in wanted) {
    if (actual?.[key] !== wanted[key]) return false;
  }
  return true;
}

/** Markers that not every copy has. A change of the spec or the content, and not damage, makes them come and go. */
const OPTIONAL_MARKERS = [
  marker.OUR_KEYS,
  marker.JOINED,
  marker.WANTED_TYPE,
  marker.OUR_LABELS,
  marker.OUR_ANNOTATIONS,
];

function hasReference({ ownerReferences }: Metadata, wanted: OwnerReference | undefined): boolean {
  return (
    !wanted ||
    (ownerReferences ?? []).some((each) => each.uid === wanted.uid && each.controller && each.blockOwnerDeletion)
  );
}

function hasStamps({ annotations = {} }: Metadata, { timeAnnotation }: Marks): boolean {
  return marker.REVISION in annotations && (timeAnnotation === undefined || timeAnnotation in annotations);
}

export function bearsMarks(metadata: Metadata, marks: Marks): boolean {
  return (
    includesAll(metadata.labels, marks.labels) &&
    includesAll(metadata.annotations, marks.annotations) &&
    OPTIONAL_MARKERS.every((key) => metadata.annotations?.[key] === marks.annotations[key]) &&
    hasStamps(metadata, marks) &&
    hasReference(metadata, marks.ownerReference)
  );
}

export function lacksMarkers(metadata: Metadata, marks: Marks): boolean {
  const lacks = (actual: Labels = {}, wanted: Labels): boolean =>
    Object.keys(wanted).some((key) => marker.isMarker(key) && !OPTIONAL_MARKERS.includes(key) && !(key in actual));
  return (
    !marker.hasManagedLabel(metadata) ||
    lacks(metadata.labels, marks.labels) ||
    lacks(metadata.annotations, marks.annotations) ||
    !hasStamps(metadata, marks) ||
    !hasReference(metadata, marks.ownerReference)
  );
}

/** Only what others put on the object. A hold goes too: we write only when it is over, or the copy is not ours. */
export function unmarked(metadata: Metadata): Metadata {
  const isOurs = (list: string): ((key: string) => boolean) => {
    const listed = marker.listIn(metadata.annotations, list) ?? [];
    return (key) => marker.isMarker(key) || key === marker.HOLD || listed.includes(key);
  };
  return {
    ...metadata,
    labels: without(metadata.labels, isOurs(marker.OUR_LABELS)),
    annotations: without(metadata.annotations, isOurs(marker.OUR_ANNOTATIONS)),
  };
}

/** An earlier CR of the same name has another uid, and its reference is ours to replace. */
export function refersTo(reference: OwnerReference, owner: OwnerReference | undefined): boolean {
  return reference.kind === owner?.kind && reference.name === owner.name && reference.apiVersion === owner.apiVersion;
}

function withReference({ ownerReferences = [] }: Metadata, ours: OwnerReference | undefined): OwnerReference[] {
  return [...ownerReferences.filter((each) => !refersTo(each, ours)), ...(ours ? [ours] : [])];
}

/** Whether this is the very object that we wrote, and not a duplicate or a restore under another name. */
export function isWhereWritten({ namespace, name, annotations }: Metadata): boolean {
  return annotations?.[marker.WRITTEN_TO] === `${namespace}/${name}`;
}

/**
 * The deployment tool that managed the object when we took it. That is settled once: labels that turn up on a copy
 * later prove nothing, since anyone may add them.
 */
export function alsoManagedBy(metadata: Metadata, owner: string | undefined): string | undefined {
  const { annotations = {} } = metadata;
  const wasTaken = marker.WRITTEN_TO in annotations || annotations[marker.RELEASED_FROM] === owner;
  return wasTaken ? annotations[marker.ALSO_MANAGED_BY] : deploymentToolOf(unmarked(metadata));
}

/** The markers that describe the object itself, and so differ from copy to copy. */
export function placeMarkers(metadata: Metadata, owner: string | undefined): Labels {
  const tool = alsoManagedBy(metadata, owner);
  return {
    [marker.WRITTEN_TO]: `${metadata.namespace}/${metadata.name}`,
    ...(tool && { [marker.ALSO_MANAGED_BY]: tool }),
  };
}

export function marked(metadata: Metadata, marks: Marks, revision: number, now: number): Metadata {
  const { labels, annotations, ...rest } = unmarked(metadata);
  const { ownerReference, timeAnnotation } = marks;
  return {
    ...rest,
    labels: { ...labels, ...marks.labels },
    annotations: {
      ...annotations,
      ...marks.annotations,
      ...placeMarkers(metadata, marks.annotations[marker.OWNER]),
      [marker.REVISION]: String(revision),
      ...(timeAnnotation && { [timeAnnotation]: timestamp(now) }),
    },
    ownerReferences: withReference(metadata, ownerReference),
  };
}

/** Signs a text with a key that only the syncer has. */
export type Sign = (text: string) => string;

function holdSignature({ namespace, name, annotations = {} }: Metadata, sign: Sign): string {
  return sign(JSON.stringify([annotations[marker.RELEASED_FROM], namespace, name, annotations[marker.HOLD]]));
}

/**
 * A released object keeps what `copyMetadata` gave it, since whatever uses it may select by that. It keeps a hold too,
 * so that an override survives being restored before its CR.
 */
export function released(metadata: Metadata, formerOwner: Reference, sign?: Sign): Metadata {
  const isDropped = (key: string): boolean =>
    key === marker.HOLD ? !marker.hasManagedLabel(metadata) : marker.isMarker(key) && !marker.outlivesRelease(key);
  const annotations = { ...without(metadata.annotations, isDropped), [marker.RELEASED_FROM]: keyOf(formerOwner) };
  const result = {
    ...metadata,
    labels: without(metadata.labels, isDropped),
    annotations,
    ownerReferences: metadata.ownerReferences?.filter(
      ({ kind, name }) => kind !== formerOwner.kind || name !== formerOwner.name,
    ),
  };
  return sign && marker.HOLD in annotations
    ? withAnnotations(result, { [marker.HOLD_SIGNATURE]: holdSignature(result, sign) })
    : result;
}

/**
 * When the hold that a release has left ends, or 0. The webhook does not see such an object, so anyone could have put a
 * hold there, and only the signature tells. Whoever has no key to check that with takes the hold as it stands.
 */
export function releasedHoldUntil(metadata: Metadata, sign: Sign | undefined): number {
  const { [marker.HOLD]: hold, [marker.HOLD_SIGNATURE]: signature } = metadata.annotations ?? {};
  if (hold === undefined || (sign && signature !== holdSignature(metadata, sign))) return 0;
  return marker.parseHold(hold) ?? 0;
}

/** Makes a released object a copy again, and leaves its hold and all that describes its content as they are. */
export function adopted(metadata: Metadata, intent: Intent): Metadata {
  const { labels, annotations } = ownerMarks(intent);
  return {
    ...withAnnotations(withoutAnnotations(metadata, marker.RELEASED_FROM, marker.HOLD_SIGNATURE), annotations),
    labels: { ...metadata.labels, ...labels },
    ownerReferences: withReference(metadata, intent.legacyMarkers.ownerReference),
  };
}
