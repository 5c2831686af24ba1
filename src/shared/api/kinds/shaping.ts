// Fields that shape the copies and their reach, for SharedResource and ConfigPropagation.
import Type, { type Static, type TArray, type TObject, type TString } from 'typebox';
import { isGlob } from '../glob.ts';
import type { CopyMetadata } from '../intent.ts';
import { hasOurPrefix } from '../markers.ts';
import { quote } from '../names.ts';
import { closed, type Problem, text, textMap } from '../schema.ts';

/** Half of the 256 KiB that Kubernetes allows an object, which leaves room for markers and others' annotations. */
const MOST_ANNOTATION_BYTES = 128 * 1024;

export function keyList(description: string): TArray<TString> {
  return Type.Array(text('data-key'), { maxItems: 1000, description });
}

export const shapingFields = {
  excludeNamespaces: Type.Optional(
    Type.Array(text('namespace-glob'), {
      maxItems: 1000,
      description: 'Names or globs of namespaces that the selector and the globs pass over.',
    }),
  ),
  renameKeys: Type.Optional(
    textMap('data-key', 'data-key', 'New names for keys, old to new, applied after filtering.'),
  ),
  copyMetadata: Type.Optional(
    closed("Labels and annotations for the copies. None of the source's are copied otherwise.", {
      labels: Type.Optional(textMap('label-key', 'label-value', 'Labels to set on every copy.')),
      annotations: Type.Optional(textMap('annotation-key', undefined, 'Annotations to set on every copy.')),
      inheritLabels: Type.Optional(
        Type.Array(text('label-glob'), {
          maxItems: 64,
          description:
            "Globs of the source's labels to carry over. Those of Helm, Argo CD and Flux must be named exactly, and the ones that track ownership are never carried over.",
        }),
      ),
      inheritAnnotations: Type.Optional(
        Type.Array(text('annotation-glob'), {
          maxItems: 64,
          description:
            "Globs of the source's annotations to carry over; only exact names if keys are filtered or there is an output. Those that hold the whole object, track ownership or steer a replicator never are.",
        }),
      ),
    }),
  ),
};
type ShapingSpec = Static<TObject<typeof shapingFields>>;

export function* shapingProblems(
  { renameKeys = {}, copyMetadata = {} }: ShapingSpec,
  filtersKeys: boolean,
): Iterable<Problem> {
  const renamedFrom = new Map<string, string>();
  for (const [from, to] of Object.entries(renameKeys)) {
    const other = renamedFrom.get(to);
    if (other !== undefined) {
      const message = `${quote(other)} is renamed to ${quote(to)} too; give each key a name of its own`;
      yield { path: `spec.renameKeys[${quote(from)}]`, message };
    }
    renamedFrom.set(to, from);
  }

  const { labels = {}, annotations = {}, inheritLabels = [], inheritAnnotations = [] } = copyMetadata;
  const keysByField = {
    labels: Object.keys(labels),
    annotations: Object.keys(annotations),
    inheritLabels,
    inheritAnnotations,
  };
  for (const [field, keys] of Object.entries(keysByField)) {
    for (const key of keys.filter(hasOurPrefix)) {
      yield {
        path: `spec.copyMetadata.${field}`,
        message: `${quote(key)} has a prefix that Propagator reserves; remove it`,
      };
    }
  }
  for (const [index, glob] of inheritAnnotations.entries()) {
    if (!filtersKeys || !isGlob(glob)) continue;
    const message = `${quote(glob)} could match an annotation that holds a value which the copy is not to have; name each annotation exactly`;
    yield { path: `spec.copyMetadata.inheritAnnotations[${index}]`, message };
  }
  if (Buffer.byteLength(Object.entries(annotations).flat().join('')) > MOST_ANNOTATION_BYTES) {
    yield { path: 'spec.copyMetadata.annotations', message: 'must total at most 128 KiB; shorten them' };
  }
}

export function copyMetadataOf({ copyMetadata }: ShapingSpec): CopyMetadata {
  return { labels: {}, annotations: {}, inheritLabels: [], inheritAnnotations: [], ...copyMetadata };
}
