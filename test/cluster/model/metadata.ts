// The contract for labels and annotations other than the markers.
import { filterKeys, type Metadata, type Thing } from './thing.ts';
import { fits, type Wish } from './wish.ts';

const TRACKING_NAMES = ['app.kubernetes.io/instance', 'app.kubernetes.io/managed-by', 'heritage', 'release', 'chart'];
const TRACKING_DOMAINS = /(^|\.)(helm\.sh|argocd\.argoproj\.io|fluxcd\.io|applyset\.kubernetes\.io)\//;

const isTracking = (key: string) => TRACKING_NAMES.includes(key) || TRACKING_DOMAINS.test(key);

/** What the CR wants on every copy of this source. */
export function wantedMetadata({ copyMetadata }: Wish, source: Thing): Metadata {
  const { labels, annotations = {}, inheritLabels = [] } = copyMetadata;
  const isInherited = (key: string) => !isTracking(key) && inheritLabels.some((glob) => fits(glob, key));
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
