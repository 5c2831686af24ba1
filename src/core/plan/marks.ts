// The metadata that we put on a copy, and how it joins what others have put there.
import { keyOf, type Reference } from '../../shared/api/address.ts';
import { matchesAnyGlob } from '../../shared/api/glob.ts';
import type { Intent } from '../../shared/api/intent.ts';
import * as marker from '../../shared/api/markers.ts';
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
}

/** With one of these, Helm, Argo CD or Flux would take the copy for its own, and prune it. */
const TRACKING_LABELS = [
  'app.kubernetes.io/instance',
  'app.kubernetes.io/managed-by',
  'heritage',
  'release',
  'chart',
  'helm.sh/*',
  '*.helm.sh/*',
  'argocd.argoproj.io/*',
  '*.argocd.argoproj.io/*',
  'fluxcd.io/*',
  '*.fluxcd.io/*',
  'applyset.kubernetes.io/*',
];

export function inheritedLabels({ metadata }: Intent, sourceLabels: Labels = {}): Labels {
  return Object.fromEntries(
    Object.entries(sourceLabels).filter(
      ([key]) =>
        matchesAnyGlob(metadata.inheritLabels, key) &&
        !marker.hasOurPrefix(key) &&
        !matchesAnyGlob(TRACKING_LABELS, key),
    ),
  );
}

const listOf = (keys: Iterable<string>): string => [...keys].sort().join(',');

/** `joined` is the object that we merge into, if we did not create it. It keeps its own type. */
export function marksFor(
  intent: Intent,
  payload: Payload,
  inherited: Labels,
  joined?: { type: string | undefined },
): Marks {
  const { owner, source, metadata, legacyMarkers } = intent;
  const checksum = joined ? checksumOf(joined.type, payload.digests) : payload.checksum;
  const labels = { ...inherited, ...metadata.labels };
  const [ourLabels, ourAnnotations] = [listOf(Object.keys(labels)), listOf(Object.keys(metadata.annotations))];
  return {
    labels: { ...labels, ...legacyMarkers.labels, [marker.MANAGED]: 'true' },
    annotations: {
      ...metadata.annotations,
      ...legacyMarkers.signature,
      ...legacyMarkers.annotations,
      ...(legacyMarkers.checksumAnnotation && { [legacyMarkers.checksumAnnotation]: checksum }),
      [marker.OWNER]: keyOf(owner),
      [marker.OWNER_UID]: owner.uid,
      [marker.SOURCE]: `${source.namespace}/${source.name}`,
      [marker.CHECKSUM]: checksum,
      ...(intent.merge && { [marker.OUR_KEYS]: listOf(payload.entries.keys()) }),
      ...(joined && { [marker.JOINED]: 'true' }),
      ...(ourLabels && { [marker.OUR_LABELS]: ourLabels }),
      ...(ourAnnotations && { [marker.OUR_ANNOTATIONS]: ourAnnotations }),
    },
    timeAnnotation: legacyMarkers.timeAnnotation,
    ownerReference: legacyMarkers.ownerReference,
  };
}

export function includesAll(actual: Labels | undefined, wanted: Labels): boolean {
  for (const key in wanted) {
    if (actual?.[key] !== wanted[key]) return false;
  }
  return true;
}

/** Markers whose presence follows the spec. A change of the spec, and not damage, makes them come and go. */
const OPTIONAL_MARKERS = [marker.OUR_KEYS, marker.JOINED, marker.OUR_LABELS, marker.OUR_ANNOTATIONS];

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

function without(entries: Labels = {}, isDropped: (key: string) => boolean): Labels {
  return Object.fromEntries(Object.entries(entries).filter(([key]) => !isDropped(key)));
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

export function marked(metadata: Metadata, marks: Marks, revision: number, now: number): Metadata {
  const { labels, annotations, ownerReferences = [], ...rest } = unmarked(metadata);
  const { ownerReference, timeAnnotation } = marks;
  return {
    ...rest,
    labels: { ...labels, ...marks.labels },
    annotations: {
      ...annotations,
      ...marks.annotations,
      [marker.REVISION]: String(revision),
      ...(timeAnnotation && { [timeAnnotation]: timestamp(now) }),
    },
    ownerReferences: [
      ...ownerReferences.filter((each) => !refersTo(each, ownerReference)),
      ...(ownerReference ? [ownerReference] : []),
    ],
  };
}

/** A released object keeps what `copyMetadata` gave it, since whatever uses it may select by that. */
export function released(metadata: Metadata, formerOwner: Reference): Metadata {
  const isDropped = (key: string): boolean =>
    (marker.isMarker(key) && !marker.outlivesRelease(key)) || key === marker.HOLD;
  return {
    ...metadata,
    labels: without(metadata.labels, isDropped),
    annotations: { ...without(metadata.annotations, isDropped), [marker.RELEASED_FROM]: keyOf(formerOwner) },
    ownerReferences: metadata.ownerReferences?.filter(
      ({ kind, name }) => kind !== formerOwner.kind || name !== formerOwner.name,
    ),
  };
}

export function withoutPendingRestarts(metadata: Metadata): Metadata {
  return { ...metadata, annotations: without(metadata.annotations, (key) => key === marker.PENDING_RESTARTS) };
}

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** kubectl's annotation holds an object's data, and so would keep a key that is leaving it. */
export function withoutLastApplied(metadata: Metadata): Metadata {
  return { ...metadata, annotations: without(metadata.annotations, (key) => key === LAST_APPLIED) };
}
