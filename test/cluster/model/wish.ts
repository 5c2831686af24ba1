// What a CR asks for, read from its spec as the user wrote it, with the contract's defaults.
import { P } from '../../support/objects.ts';
import { type Address, addressOf, type Data, filterKeys, partsOf, SSH_AUTH, SSH_KEY, type Thing } from './thing.ts';

export type Wish = ReturnType<typeof wishOf>;

/** Undefined while the namespace is missing or terminating. */
export type Space = { labels: Data; acceptFrom?: string } | undefined;

const BY_KIND = {
  SharedResource: ({ namespace }, spec) => ({
    source: `${spec.source.kind}/${namespace}/${spec.source.name}`,
    entries: spec.targets ?? [],
    include: spec.syncPolicy?.keys?.include,
    overwrites: spec.conflictPolicy === 'overwrite',
    prunes: spec.deletionPolicy === 'delete',
  }),
  ConfigPropagation: (_, spec) => ({
    source: `ConfigMap/${spec.sourceRef.namespace}/${spec.sourceRef.name}`,
    entries: [],
    include: spec.dataKeys?.length > 0 ? spec.dataKeys : undefined,
    overwrites: spec.conflictPolicy !== 'skip',
    prunes: spec.prune !== false,
  }),
  SecretMirror: ({ namespace, name }, spec) => ({
    source: `Secret/${spec.fromNamespace}/${name}`,
    entries: [{ namespace }],
    overwrites: false,
    prunes: true,
  }),
};

export function wishOf(resource: any, uid: string) {
  const { kind, metadata, spec } = resource;
  const isMirror = kind === 'SecretMirror';
  return {
    ...BY_KIND[kind](metadata, spec),
    address: addressOf(resource),
    home: metadata.namespace,
    controller: isMirror ? uid : undefined,
    selector: spec.namespaceSelector,
    exclude: spec.syncPolicy?.keys?.exclude ?? [],
    renames: spec.renameKeys ?? {},
    copyMetadata: spec.copyMetadata ?? {},
    merges: spec.syncPolicy?.mode === 'merge',
    followsSource: (spec.onSourceMissing ?? (isMirror ? 'delete' : 'keep')) === 'delete',
    suspended: spec.suspend === true,
    needsConsent: spec.authorization === 'consent',
    deleted: false,
    /** Whether its copies have a listed key that the source lacks. Only a look at all of them tells. */
    hasLostKey: false,
  };
}

export const fits = (glob: string, name: string) =>
  new RegExp(`^${glob.replaceAll('.', '\\.').replaceAll('*', '.*').replaceAll('?', '.')}$`).test(name);

function selects({ matchLabels = {}, matchExpressions = [] }: any, labels: Data) {
  const equalities = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  return [...equalities, ...matchExpressions].every(({ key, operator, values }) => {
    const found = values ? values.includes(labels[key]) : key in labels;
    return found === ['In', 'Exists'].includes(operator);
  });
}

/** Whether a namespace, with this list of those whom it trusts, lets the CR in. */
export const consents = (wish: Wish, namespace: string, list = '') =>
  !wish.needsConsent || namespace === wish.home || list.split(',').some((glob) => fits(glob, wish.home));

/** How the spec comes to a place, consent aside. */
export function reach(wish: Wish, place: Address, space: Space) {
  const [{ kind, namespace, name }, source] = [partsOf(place), partsOf(wish.source)];
  if (kind !== source.kind || place === wish.source) return undefined;
  const entries = wish.entries.filter((entry) => (entry.name ?? source.name) === name);
  if (entries.some((entry) => entry.namespace === namespace)) return 'named';
  if (!space || space.labels[`${P}exclude`] === 'true') return undefined;
  const selected = wish.selector && name === source.name && selects(wish.selector, space.labels);
  return selected || entries.some((entry) => fits(entry.namespace, namespace)) ? 'picked' : undefined;
}

export const mayRead = (wish: Wish, source?: Thing) =>
  source !== undefined && consents(wish, partsOf(wish.source).namespace, source.shareWith);

/** The wanted content, or the reason why there is none. */
export function supplyOf(wish: Wish, source?: Thing) {
  if (!source || !mayRead(wish, source)) return 'SourceNotFound';
  if (source.owner) return 'SourceIsCopy';
  const kept = filterKeys(source.data, (key) => (wish.include?.includes(key) ?? true) && !wish.exclude.includes(key));
  const data = Object.fromEntries(Object.entries(kept).map(([key, value]) => [wish.renames[key] ?? key, value]));
  if (Object.keys(data).length < Object.keys(kept).length) return 'KeyCollision';
  if (wish.hasLostKey) return 'KeyNotFound';
  return { type: source.type === SSH_AUTH && !(SSH_KEY in data) ? 'Opaque' : source.type, data };
}
