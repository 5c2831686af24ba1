// The most costly inputs that a tenant may write, for the tests and the benchmark. Default sizes are the full ones.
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

const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index));
const mapOf = (count: number, entry: (index: number) => [string, string]) => Object.fromEntries(times(count, entry));
const padded = (index: number) => String(index).padStart(4, '0');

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
