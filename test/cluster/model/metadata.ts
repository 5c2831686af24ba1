// The contract for labels and annotations other than the markers.
import { filterKeys, type Metadata, type Thing } from './thing.ts';
import { fits, type Wish } from './wish.ts';

const TRACKING = /^(heritage|release|applyset\.kubernetes\.io\/.*)$|\/(instance|managed-by)$|\.fluxcd\.io\/name$/;
const OF_A_TOOL = /^chart$|(^|\.)(helm\.sh|argocd\.argoproj\.io|fluxcd\.io)\//;

/** What the CR wants on every copy of this source. */
export function wantedMetadata({ copyMetadata }: Wish, source: Thing): Metadata {
  const { labels, annotations = {}, inheritLabels = [] } = copyMetadata;
  const isInherited = (key: string) =>
    !TRACKING.test(key) && inheritLabels.some((glob) => (OF_A_TOOL.test(key) ? glob === key : fits(glob, key)));
  return { labels: { ...filterKeys(source.labels, isInherited), ...labels }, annotations };
}

/** What others have put on the thing. */
export const theirMetadata = ({ labels, annotations, ourLabels = [], ourAnnotations = [] }: Thing): Metadata => ({
  labels: filterKeys(labels, (key) => !ourLabels.includes(key)),
  annotations: filterKeys(annotations, (key) => !ourAnnotations.includes(key)),
});

/** The wanted metadata on top of others', in the place of what we set before. */
export function withMetadata(thing: Thing | undefined, wanted: Metadata) {
  const theirs = thing && theirMetadata(thing);
  return {
    labels: { ...theirs?.labels, ...wanted.labels },
    annotations: { ...theirs?.annotations, ...wanted.annotations },
    ourLabels: Object.keys(wanted.labels).sort(),
    ourAnnotations: Object.keys(wanted.annotations).sort(),
  };
}
