import type { Static } from 'typebox';
import type { Intent, Owner } from '../intent.ts';
import type { Kind } from '../kind.ts';
import { closed, text } from '../schema.ts';
import { copyOf } from '../sources.ts';
import { commonDefaults, commonFields, commonIntent, ownNamespaceProblems } from './common.ts';
import { copyMetadataOf } from './shaping.ts';
import { AT_ONCE } from './strategy.ts';

const GROUP = 'secret.bebit.com';
const VERSION = 'v1alpha1';

const Spec = closed('Where to mirror the Secret from.', {
  fromNamespace: text('namespace', "The namespace of the source, a Secret with this object's name."),
  ...commonFields,
});
type Spec = Static<typeof Spec>;
type StoredSpec = Spec & Required<Pick<Spec, 'onSourceMissing' | 'authorization'>>;

function toIntent(spec: StoredSpec, owner: Owner): Intent {
  const { kind, namespace, name, uid } = owner;
  return {
    owner,
    ...copyOf({ kind: 'Secret', namespace: spec.fromNamespace, name }, 'spec.fromNamespace'),
    reach: { named: [{ namespace, name, path: 'metadata.namespace' }], globs: [], selector: undefined, excluded: [] },
    projection: { include: undefined, exclude: [], renames: [] },
    merge: false,
    creates: true,
    onConflict: 'skip',
    onRemoval: 'delete',
    metadata: copyMetadataOf({}),
    legacyMarkers: {
      labels: {},
      signature: {},
      annotations: {},
      ownerReference: {
        apiVersion: `${GROUP}/${VERSION}`,
        kind,
        name,
        uid,
        controller: true,
        blockOwnerDeletion: true,
      },
    },
    strategy: AT_ONCE,
    contentChecks: [],
    historyLimit: 0,
    pinnedRevision: undefined,
    ...commonIntent(spec),
  };
}

export const secretMirror: Kind<Spec, StoredSpec> = {
  kind: 'SecretMirror',
  group: GROUP,
  version: VERSION,
  plural: 'secretmirrors',
  shortName: 'smirror',
  description: 'Mirrors the Secret of the same name from another namespace into this one.',
  finalizer: undefined,
  sourceFields: ['fromNamespace'],
  listsTargets: false,
  schema: Spec,
  *problems({ fromNamespace }, owner, policy) {
    yield* ownNamespaceProblems(owner.namespace, 'metadata.namespace', policy);
    yield* ownNamespaceProblems(fromNamespace, 'spec.fromNamespace', policy);
    if (fromNamespace === owner.namespace) {
      yield {
        path: 'spec.fromNamespace',
        message: "is this object's own namespace, so the copy would be the source itself; name another",
      };
    }
  },
  withDefaults: (spec) => ({ ...spec, ...commonDefaults(spec, 'delete') }),
  toIntent,
};
