// The most costly inputs that a tenant may write, for the tests and the benchmark. Default sizes are the full ones.
import forge from 'node-forge';
import { certificateFor, ecKeys } from './certificates.ts';
import type { Ref } from './kube.ts';
import { configMap, P, secret, share, sharedResource } from './objects.ts';

const KIB = 1024;
/** One character beyond Latin-1 makes V8 spend two bytes on every other in the same string. */
const WIDE = '€';

/** What Node takes for its heap under the chart's memory limit. */
export const HEAP_MIB = 256;
export const heapCap = (mib = HEAP_MIB) => ({ NODE_OPTIONS: `--max-old-space-size=${mib}` });

export interface Shared {
  source: Ref;
  resource: Ref;
}

export const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index));
export const mapOf = (count: number, entry: (index: number) => [string, string]) =>
  Object.fromEntries(times(count, entry));
export const padded = (index: number) => String(index).padStart(4, '0');

/** Targets that differ by name, since namespaces are slow to make and outlast a test. */
export const namedTargets = (namespace: string, count: number, stem = 'copy') =>
  times(count, (index) => ({ namespace, name: `${stem}-${padded(index)}` }));

/** 1,000 annotations of 127 KiB in all, just under the limit, on every copy. */
export function heavyAnnotations(home: string, away: string, targets = 1000): Shared {
  const source = secret(home, 'annotated', { value: 'first' });
  const annotations = mapOf(1000, (index) => [`note-${padded(index)}`, padded(index).padEnd(121, 'x')]);
  const spec = { targets: namedTargets(away, targets, 'annotated'), copyMetadata: { annotations } };
  return { source, resource: share(source, [], spec) };
}

export const TINY_KEYS = 60_000;

/**
 * No two sources have the same keys, so nothing that is kept for one serves another. Each starts empty and is then
 * replaced by `grown`: the API server takes seconds to record who set so many keys, and only an update can decline that.
 */
export function tinyKeys(home: string, away: string, sources = 40): (Shared & { grown: Ref })[] {
  return times(sources, (serial) => {
    const data = mapOf(TINY_KEYS, (index) => [`k${(serial * TINY_KEYS + index).toString(36)}`, String(index % 10)]);
    const source = configMap(home, `keys-${serial}`);
    const grown = { ...source, data, metadata: { ...source.metadata, managedFields: [{}] } };
    return { source, grown, resource: share(source, [away]) };
  });
}

/** Each glob fails only at its end, wherever it is tried. One label, `inherited`, matches the last of them. */
export function costlyLabelGlobs(home: string, away: string): Shared & { inherited: string } {
  const prefix = times(4, () => 'a'.repeat(62)).join('.');
  const label = (end: string) => `${prefix}/${end.padStart(63, 'a')}`;
  const inherited = label('z63');
  const labels = { ...mapOf(1999, (index) => [label(padded(index)), '']), [inherited]: 'yes' };
  const source = secret(home, 'labelled', { value: 'first' }, { metadata: { labels } });
  const inheritLabels = times(64, (index) => `*${'?'.repeat(140)}z${index}`);
  return { source, resource: share(source, [away], { copyMetadata: { inheritLabels } }), inherited };
}

/** About 1 MiB of selector values that no other CR has. Its source is missing, so it costs only its own size. */
export function largeResource(home: string, serial: number): Ref {
  const matchExpressions = times(16, (expression) => ({
    key: `key-${expression}`,
    operator: 'In',
    values: times(1000, (index) => `${padded(serial)}${padded(expression)}${padded(index)}`.padEnd(63, 'v')),
  }));
  const source = { kind: 'Secret', name: 'absent' };
  const metadata = { annotations: { note: WIDE } };
  return sharedResource(home, `large-${serial}`, { source, namespaceSelector: { matchExpressions } }, metadata);
}

/** With 250 KiB in an annotation. */
export function bulkyObject(namespace: string, name: string, { labels = {}, annotations = {} } = {}): Ref {
  const bulk = `${WIDE}${name}`.padEnd(250 * KIB, 'x');
  return secret(namespace, name, { value: 'theirs' }, { metadata: { labels, annotations: { ...annotations, bulk } } });
}

/** Anyone can write these on a new object. */
export const markersOf = ({ kind, metadata }: Ref) => ({
  labels: { [`${P}managed`]: 'true' },
  annotations: { [`${P}owner`]: `${kind}/${metadata.namespace}/${metadata.name}` },
});

export const QUICK_CHANGES = 300;

/** For a source that is then changed QUICK_CHANGES times. */
export function withHistory(home: string, away: string): Shared {
  const source = secret(home, 'restless', { value: 'first' });
  return { source, resource: share(source, [away], { revisionHistoryLimit: 10 }) };
}

/** The most work that such changes may cause. It goes by the time that they took, and not by their number. */
export function allowanceFor(seconds: number) {
  const revisions = Math.floor(seconds * 2 + 5);
  return { revisions, statusWrites: 4 * revisions };
}

/** A review of 19 MiB, just under the limit. Each three bytes of it become an object when it is parsed. */
export function reviewOfEmptyObjects(): Buffer {
  const object = { metadata: { name: 'a' }, spec: 'SPEC' };
  const request = { uid: 'a', kind: { kind: 'Secret' }, operation: 'CREATE', userInfo: { username: 'a' }, object };
  const spec = `[${'{},'.repeat(Math.floor((19 * KIB * KIB) / 3))}{}]`;
  return Buffer.from(JSON.stringify({ request }).replace('"SPEC"', spec));
}

/** As many globs as a spec may have, each as long as may be. Only `reach`, which comes last, matches anything. */
export function manyStarGlobs(home: string, reach: string): Ref {
  const glob = (index: number) => `${'*'.repeat(50)}?*?*?*?*z${padded(index)}`;
  return share(secret(home, 'starred'), [...times(999, glob), reach], { excludeNamespaces: times(1000, glob) });
}

/** Each takes about a second to compile, since every letter of each range has its other cases looked up. */
export const foldingPatterns = (count = 20) => times(count, (index) => `(?i)[${'B-\u{1E942}'.repeat(250)}]${index}`);

/** In PKCS#8, which leaves out the public key. OpenSSL works that out as it reads the file, in cubic time. */
export function dsaKey(bits = 36_000): string {
  const { asn1 } = forge;
  const value = (type: number, inner: any) => asn1.create(asn1.Class.UNIVERSAL, type, Array.isArray(inner), inner);
  const integer = (first: string) => value(asn1.Type.INTEGER, first.padEnd(bits / 8, '\xA7'));
  const algorithm = value(asn1.Type.SEQUENCE, [
    value(asn1.Type.OID, asn1.oidToDer('1.2.840.10040.4.1').getBytes()),
    value(asn1.Type.SEQUENCE, ['\x7F', '\x7E', '\x7D'].map(integer)),
  ]);
  const secretPart = value(asn1.Type.OCTETSTRING, asn1.toDer(integer('\x7C')).getBytes());
  const key = value(asn1.Type.SEQUENCE, [value(asn1.Type.INTEGER, '\0'), algorithm, secretPart]);
  return forge.pem.encode({ type: 'PRIVATE KEY', body: asn1.toDer(key).getBytes() });
}

export function hugeKeyPair(home: string, away: string): Shared {
  const data = { 'tls.crt': btoa(certificateFor(ecKeys().publicKey)), 'tls.key': btoa(dsaKey()) };
  const source = secret(home, 'dsa', {}, { data });
  return { source, resource: share(source, [away], { contentChecks: [{ key: 'tls.crt', is: 'tlsPair' }] }) };
}

/** The library compares each key of an ordered map with all before it. */
export const orderedMap = (entries = 16_000) =>
  `!!omap\n${times(entries, (index) => `- ${String(index).padStart(56, 'k')}: 1\n`).join('')}`;

export function checkedAsYaml(home: string, away: string, name: string, file: string): Shared {
  const source = configMap(home, name, { file });
  return { source, resource: share(source, [away], { contentChecks: [{ key: 'file', is: 'yaml' }] }) };
}

/** For a ConfigMap whose keys are `data`, and a copy with one key that is built. */
export function templated(
  home: string,
  away: string,
  name: string,
  data: Record<string, string>,
  template: string,
): Shared {
  const source = configMap(home, name, data);
  return { source, resource: share(source, [away], { output: { data: [{ key: 'out', template }] } }) };
}

export const trimmedOften = (home: string, away: string) =>
  templated(home, away, 'trimmed', { v: `x${' '.repeat(1_000_000)}` }, '${source.v|trim}'.repeat(1000));

/** What it asks for is short, and is a slice of 260 KB. */
export function paddedStub(namespace: string, serial: number): Ref {
  const annotations = { [`${P}pull-from`]: `${namespace}/absent-${serial}-${WIDE}`.padEnd(260_000, 'x') };
  return secret(namespace, `stub-${serial}`, {}, { metadata: { annotations } });
}

/** A `largeResource` that the webhook must know of, to give pods their pull secrets. */
export function largePullSecret(home: string, serial: number): Ref {
  const { spec, ...rest } = largeResource(home, serial);
  const output = { type: 'kubernetes.io/dockerconfigjson' };
  return { ...rest, spec: { ...spec, output, authorization: 'consent', imagePullSecret: { serviceAccounts: ['*'] } } };
}

/** An empty quotation hides from a glance that the repeats are of the group, and multiply. */
export const hiddenRepeats = () => [`(${'(.)'.repeat(266)})${String.raw`\Q\E{10}`.repeat(3)}`];

/** Fields for a spec that is refused, though only after each of its parts has been looked at. */
export const tooManyPlaceholders = () => ({ output: { data: [{ key: 'out', template: '${a.b}'.repeat(400_000) }] } });
export const tooManyWindows = () => ({
  strategy: { windows: times(20_000, () => ({ start: '02:00', end: '03:00', timeZone: 'Europe/Berlin' })) },
});

/** One key differs by namespace, and thousands do not. It is suspended, so it is planned and leaves no copies. */
export function keysBesideAName(home: string, reach: string): Shared {
  const source = configMap(
    home,
    'slotted',
    mapOf(6000, (index) => [`k${index}`, '1']),
  );
  const output = { from: ['source'], data: [{ key: 'out', template: '${namespace.name}' }] };
  return { source, resource: share(source, [reach], { output, suspend: true }) };
}

const registryOutput = (template: string) => ({
  kind: 'Secret',
  type: 'kubernetes.io/dockerconfigjson',
  data: [{ key: '.dockerconfigjson', template }],
});

/** The source is tiny, and the spec itself holds a login with 90,000 fields. */
export function loginInTemplate(home: string, away: string): Shared {
  const source = configMap(home, 'login');
  const login = { auth: 'Og==', ...mapOf(90_000, (index) => [`f${index.toString(36)}`, '']) };
  return {
    source,
    resource: share(source, [away], { output: registryOutput(JSON.stringify({ auths: { a: login } })) }),
  };
}

/** A hundred sources in `away`, each of which names `home` only at the end of a list of 250 KB. */
export function longSharing(home: string, away: string): { sources: Ref[]; resource: Ref } {
  const labels = { shared: 'yes' };
  const metadata = { labels, annotations: { [`${P}share-with`]: `${'v,'.repeat(125_000)}${home}` } };
  const spec = {
    sources: [{ as: 'all', kind: 'ConfigMap', namespace: away, selector: { matchLabels: labels } }],
    output: { kind: 'ConfigMap', name: 'gathered', from: ['all'] },
    targets: [{ namespace: home }],
    authorization: 'consent',
  };
  const sources = times(100, (index) => configMap(away, `shared-${index}`, { v: 'x' }, { metadata }));
  return { sources, resource: sharedResource(home, 'gathered', spec) };
}

/** 11 KB as text, and twenty times that once it is parsed. */
export function parsedPullSecret(home: string, serial: number): Ref {
  return sharedResource(home, `parsed-${serial}`, {
    sources: [{ as: 's', kind: 'Secret', name: 'absent' }],
    output: { name: 'parsed', ...registryOutput('${s.v|trim}'.repeat(1000)) },
    targets: [{ namespace: home }],
    imagePullSecret: { serviceAccounts: ['*'] },
  });
}

export const LONG_ACCOUNT = 'a'.repeat(253);

/** Offers each pod of `away` 1,000 pull secrets, under 64 globs that are tried all along LONG_ACCOUNT. */
export function manyPullSecrets(home: string, away: string, serial: number): Ref {
  const serviceAccounts = times(64, (index) => `*${'?a'.repeat(62)}z${index}*`);
  const spec = {
    targets: namedTargets(away, 1000),
    output: registryOutput('{}'),
    imagePullSecret: { serviceAccounts },
  };
  return share(secret(home, 'absent'), [], spec, `offering-${serial}`);
}

export const podOf = (namespace: string, serviceAccountName: string): Ref => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { namespace, name: 'pod' },
  spec: { serviceAccountName, containers: [{ name: 'app', image: 'app' }] },
});

const longName = (stem: string) => stem.padEnd(253, 'x');

/** As large as an object can be and still be cached whole. It claims to be a copy of `owner`. */
export function smallForgery(namespace: string, serial: number, owner: Ref): Ref {
  const { labels, annotations } = markersOf(owner);
  const note = `${serial}`.padEnd(4000, 'x');
  const metadata = { labels, annotations: { ...annotations, note } };
  return secret(namespace, longName(`forged-${serial}-`), { value: `${serial}` }, { metadata });
}

export function largeForgery(namespace: string, serial: number, owner: Ref): Ref {
  const data = { value: btoa(`${serial}`.padEnd(1_000_000, 'x')) };
  return { ...bulkyObject(namespace, `large-forged-${serial}`, markersOf(owner)), data };
}

/** All of these have the same thousand targets. The source is missing, so they cost only memory. */
export function sameTargets(home: string, away: string, serial: number): Ref {
  const targets = namedTargets(away, 1000, 'same'.padEnd(240, 'x'));
  return share(secret(home, 'absent'), [], { targets }, `same-${serial}`);
}

/** As many sources as a CR may have, with the longest names. */
export function manySources(home: string, serial: number): Ref {
  const sources = times(32, (index) => ({
    as: `s${index}`,
    kind: 'Secret',
    name: longName(`absent-${serial}-${index}-`),
  }));
  const spec = {
    sources,
    output: { kind: 'Secret', name: `out-${serial}`, from: ['s0'] },
    targets: [{ namespace: home }],
  };
  return sharedResource(home, `sources-${serial}`, spec);
}
