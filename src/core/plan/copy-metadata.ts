// The labels and annotations that `copyMetadata` gives a copy. There can be thousands, so a CR holds them once, and a
// copy is compared with them by a digest.
import { hash } from 'node:crypto';
import type { Intent } from '../../shared/api/intent.ts';
import { listIn, listOf, OUR_ANNOTATIONS, OUR_LABELS } from '../../shared/api/markers.ts';
import { inheritsAnnotation, inheritsLabel } from '../../shared/api/other-tools.ts';
import { sizeOf } from '../../shared/api/size.ts';
import type { Steps } from '../../shared/api/steps.ts';
import type { Labels, Metadata } from '../../shared/kube/objects.ts';

/** What a copy takes over of its source's metadata. */
export interface Inherited {
  labels: Labels;
  annotations: Labels;
}

export const NOTHING_INHERITED: Inherited = { labels: {}, annotations: {} };

export interface GivenMetadata {
  labels: Labels;
  /** With the two markers that list all of these. */
  annotations: Labels;
  digest: string;
  /** About how many bytes they add to a write. */
  size: number;
}

export const NOTHING_GIVEN: GivenMetadata = { labels: {}, annotations: {}, digest: '', size: 0 };

function* picked(entries: Labels = {}, isPicked: (key: string) => boolean): Steps<Labels> {
  const result: [string, string][] = [];
  for (const entry of Object.entries(entries)) {
    if (isPicked(entry[0])) result.push(entry);
    yield;
  }
  return Object.fromEntries(result);
}

/** Where several sources have a key, the first wins. */
export function* findInherited(sources: readonly Metadata[], { metadata }: Intent): Steps<Inherited> {
  const { inheritLabels, inheritAnnotations } = metadata;
  let inherited = NOTHING_INHERITED;
  for (const { labels, annotations } of inheritLabels.length + inheritAnnotations.length > 0 ? sources : []) {
    inherited = {
      labels: { ...(yield* picked(labels, (key) => inheritsLabel(inheritLabels, key))), ...inherited.labels },
      annotations: {
        ...(yield* picked(annotations, (key) => inheritsAnnotation(inheritAnnotations, key))),
        ...inherited.annotations,
      },
    };
  }
  return inherited;
}

/** Covers the two lists, and the value of each key that they name. It is empty for an object with neither. */
export function copyMetadataDigest({
  labels = {},
  annotations = {},
}: Pick<Metadata, 'labels' | 'annotations'>): string {
  if (!(OUR_LABELS in annotations || OUR_ANNOTATIONS in annotations)) return '';
  // A set, since a forged list could name one long value a hundred thousand times.
  const listed = (list: string, entries: Labels): unknown[] => [
    annotations[list],
    [...new Set(listIn(annotations, list))].map((key) => entries[key]),
  ];
  return hash('sha256', JSON.stringify([listed(OUR_LABELS, labels), listed(OUR_ANNOTATIONS, annotations)]), 'base64');
}

export function givenMetadata({ metadata }: Intent, inherited: Inherited): GivenMetadata {
  const labels = { ...inherited.labels, ...metadata.labels };
  const given = { ...inherited.annotations, ...metadata.annotations };
  const [ourLabels, ourAnnotations] = [labels, given].map((each) => listOf(Object.keys(each)));
  const annotations = {
    ...given,
    ...(ourLabels && { [OUR_LABELS]: ourLabels }),
    ...(ourAnnotations && { [OUR_ANNOTATIONS]: ourAnnotations }),
  };
  return {
    labels,
    annotations,
    digest: copyMetadataDigest({ labels, annotations }),
    size: sizeOf([labels, annotations]),
  };
}
