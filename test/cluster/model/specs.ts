// Random manifests, over so few names that they often collide.
import { configPropagation, P, secretMirror, sharedResource } from '../../support/objects.ts';
import type { Random } from './random.ts';
import { partsOf, SSH_AUTH, SSH_KEY, type Thing } from './thing.ts';
import { binary } from './values.ts';

export const KINDS = ['Secret', 'ConfigMap'];
export const NAMES = ['x', 'y'];
export const KEYS = ['k', 'l', SSH_KEY];
const VALUES = ['1', '2', '3'];
/** Two that are the same once read as UTF-8, one with the bytes of a text value, and one with no bytes. */
const BINARIES = ['/wD+', '/gD/', btoa('1'), ''].map(binary);
/** Text that is spelled like one of those. */
const LOOKALIKE = btoa('1');

const LABELS = ['note', 'tier', 'app.kubernetes.io/name'];
const TRACKING_LABELS = [
  'app.kubernetes.io/instance',
  'app.kubernetes.io/managed-by',
  'heritage',
  'release',
  'chart',
  'helm.sh/chart',
  'argocd.argoproj.io/instance',
  'kustomize.toolkit.fluxcd.io/name',
  'applyset.kubernetes.io/part-of',
];
const LABEL_GLOBS = ['*', 'tier', 'n?te', 'app.kubernetes.io/*', 'app.kubernetes.io/instance'];
/** One has a label's name. */
const ANNOTATIONS = ['note', 'example.com/memo'];
const METADATA_VALUES = ['a', 'b', ''];

export class Specs {
  readonly namespaces: string[];
  private readonly usualKind: string;

  /** Nothing made here reaches a namespace without the prefix. */
  constructor(
    private readonly random: Random,
    private readonly prefix: string,
  ) {
    this.namespaces = ['a', 'b', 'c', 'dd'].map((suffix) => `${prefix}-${suffix}`);
    this.usualKind = random.pick(KINDS);
  }

  place() {
    const { random } = this;
    const kind = random.chance(85) ? this.usualKind : random.pick(KINDS);
    return `${kind}/${random.pick(this.namespaces)}/${random.chance(70) ? 'x' : 'y'}`;
  }

  trusted() {
    return this.random.maybe(70, this.random.pick(['*', this.random.some(this.namespaces).join(',')]));
  }

  space() {
    const { random } = this;
    const labels = {
      sequence: this.prefix,
      ...(random.chance(75) && { team: random.pick(['red', 'blue']) }),
      ...(random.chance(10) && { [`${P}exclude`]: 'true' }),
    };
    return { labels, acceptFrom: this.trusted() };
  }

  value(place: string) {
    const { random } = this;
    if (partsOf(place).kind === 'Secret' || random.chance(55)) return random.pick(VALUES);
    return random.pick([...BINARIES, LOOKALIKE]);
  }

  thing(place: string): Thing {
    const { random } = this;
    const data = Object.fromEntries(random.some(KEYS).map((key) => [key, this.value(place)]));
    const type = random.chance(60) ? 'Opaque' : SSH_KEY in data ? SSH_AUTH : 'example.com/custom';
    return {
      data,
      type: partsOf(place).kind === 'Secret' ? type : undefined,
      immutable: random.maybe(8, true),
      labels: { ...this.entries(60, LABELS), ...this.entries(30, [random.pick(TRACKING_LABELS)]) },
      annotations: this.entries(30, ANNOTATIONS) ?? {},
      shareWith: this.trusted(),
    };
  }

  /** A label or an annotation for a user to set or, without a value, to remove. */
  metadataEdit() {
    const { random } = this;
    const field = random.chance(75) ? 'labels' : 'annotations';
    const keys = field === 'labels' ? [...LABELS, random.pick(TRACKING_LABELS)] : ANNOTATIONS;
    return { field, key: random.pick(keys), value: random.maybe(65, random.pick(METADATA_VALUES)) };
  }

  /** A CR that shares the object in this place. */
  resource(source: string) {
    const { random } = this;
    const { kind, namespace, name } = partsOf(source);
    const elsewhere = random.pick(this.namespaces.filter((each) => each !== namespace));
    const title = random.pick(['one', 'two']);
    if (random.chance(60)) return sharedResource(namespace, title, this.sharing(source));
    if (kind === 'Secret') return secretMirror(elsewhere, name, { fromNamespace: namespace, ...this.common() });
    return configPropagation(random.pick([namespace, elsewhere]), title, this.propagation(source));
  }

  /** The same CR with one or two fields drawn anew. */
  edited(resource: any) {
    const { random } = this;
    const { kind, namespace, name } = partsOf(this.place());
    const fresh = {
      SharedResource: () => this.sharing(`${kind}/${resource.metadata.namespace}/${name}`),
      ConfigPropagation: () => this.propagation(`ConfigMap/${namespace}/${name}`),
      SecretMirror: () => ({ fromNamespace: namespace, ...this.common() }),
    }[resource.kind]();
    const changed = Object.keys(fresh).filter(
      (key) => JSON.stringify(fresh[key]) !== JSON.stringify(resource.spec[key]),
    );
    // Moving the source mostly leads to a missing one, so it is drawn less often.
    const likely = changed.filter((key) => !/^(source|sourceRef|fromNamespace)$/.test(key) || random.chance(40));
    const fields = [random.pick(likely), random.pick(likely)].filter(Boolean);
    return { ...resource, spec: { ...resource.spec, ...Object.fromEntries(fields.map((key) => [key, fresh[key]])) } };
  }

  private sharing(source: string) {
    const { random, prefix } = this;
    const { kind, namespace, name } = partsOf(source);
    const globs = random.chance(30) ? [random.pick([`${prefix}-*`, `${prefix}-?`, `${prefix}-d*`])] : [];
    const otherName = NAMES.find((each) => each !== name);
    const targets = [...random.some(this.namespaces), ...globs].map((each) => ({
      namespace: each,
      name: each === namespace ? otherName : random.maybe(20, otherName),
    }));
    const keys = random.pick([
      { include: random.some(KEYS) },
      { exclude: [random.pick(KEYS)] },
      { include: random.some(KEYS), exclude: [random.pick(KEYS)] },
    ]);
    const mode = random.pick([undefined, 'copy', 'selective', 'merge', 'merge']);
    const namespaceSelector = random.maybe(35, this.selector());
    return {
      source: { kind, name },
      targets: namespaceSelector ? random.maybe(50, targets) : targets,
      namespaceSelector,
      syncPolicy: { mode, keys: mode === 'selective' ? keys : random.maybe(30, keys) },
      deletionPolicy: random.pick([undefined, 'orphan', 'delete', 'delete']),
      ...this.shaping(),
      ...this.common(),
    };
  }

  private propagation(source: string) {
    const { namespace, name } = partsOf(source);
    return {
      sourceRef: { namespace, name },
      namespaceSelector: this.selector(),
      dataKeys: this.random.pick([undefined, [], this.random.some(KEYS)]),
      prune: this.random.pick([undefined, true, false]),
      ...this.shaping(),
      ...this.common(),
    };
  }

  private selector() {
    const { random } = this;
    const operator = random.pick(['In', 'NotIn', 'Exists', 'DoesNotExist']);
    const values = operator.endsWith('In') ? random.some(['red', 'blue']) : undefined;
    return {
      matchLabels: { sequence: this.prefix },
      matchExpressions: random.maybe(70, [{ key: 'team', operator, values }]),
    };
  }

  private shaping() {
    const { random } = this;
    const rolling = { type: 'rolling', batchSize: 1 + random.below(2), intervalSeconds: 0 };
    return {
      conflictPolicy: random.pick([undefined, 'skip', 'overwrite']),
      renameKeys: random.maybe(35, random.pick([{ k: 'm' }, { k: 'l' }, { k: 'l', l: 'k' }, { [SSH_KEY]: 'm' }])),
      copyMetadata: random.maybe(65, {
        labels: this.entries(50, LABELS),
        annotations: this.entries(50, ANNOTATIONS),
        inheritLabels: random.maybe(70, random.some(LABEL_GLOBS)),
      }),
      strategy: random.pick([{ type: 'immediate' }, rolling]),
    };
  }

  private entries(percent: number, keys: string[]) {
    const { random } = this;
    return random.maybe(
      percent,
      Object.fromEntries(random.some(keys).map((key) => [key, random.pick(METADATA_VALUES)])),
    );
  }

  private common() {
    const { random } = this;
    return {
      onSourceMissing: random.pick([undefined, 'keep', 'delete']),
      suspend: random.maybe(12, true),
      authorization: random.maybe(20, 'consent'),
    };
  }
}
