// The `kind/name` on a command line.
import type { DataKind } from '../../shared/api/address.ts';
import { KINDS } from '../../shared/api/kinds/index.ts';
import { FORMATS, quote } from '../../shared/api/names.ts';
import { UsageError } from '../../shared/errors.ts';
import { RESOURCES, type Resource } from '../../shared/kube/resources.ts';

type Spelled = Resource & { shortName?: string };

export interface Subject<Of> {
  kind: Of;
  name: string;
}

const DATA_RESOURCES: readonly (Spelled & { kind: DataKind })[] = [
  { ...RESOURCES.Secret, kind: 'Secret' },
  { ...RESOURCES.ConfigMap, kind: 'ConfigMap', shortName: 'cm' },
];

function spellings({ kind, plural, shortName, group, version }: Spelled): string[] {
  const words = [kind.toLowerCase(), plural, ...(shortName ? [shortName] : [])];
  return words.flatMap((word) => [word, `${word}.${group}`, `${word}.${version}.${group}`]);
}

/** Takes `kind/name` as one word or as two, with the kind in any spelling that kubectl takes or prints. */
function parse<Of extends Spelled>(words: readonly string[], kinds: readonly Of[]): Subject<Of> {
  const [spelling = '', name, ...rest] = words.join('/').split('/');
  const kind = kinds.find((each) => spellings(each).includes(spelling.toLowerCase()));
  if (!kind || !name || rest.length > 0) {
    const forms = kinds.map((each) => `${each.kind.toLowerCase()}/NAME`).join(' or ');
    throw new UsageError(`expected ${forms}, not ${quote(words.join(' '))}`);
  }
  const format = FORMATS['object-name'];
  if (!format.test(name)) throw new UsageError(`${quote(name)} is not ${format.expectation}`);
  return { kind, name };
}

/** A CR, a Secret or a ConfigMap. */
export function parseAnySubject(words: readonly string[]): Subject<string> {
  const { kind, name } = parse<Spelled>(words, [...KINDS, ...DATA_RESOURCES]);
  return { kind: kind.kind, name };
}

export function parseDataSubject(words: readonly string[]): Subject<DataKind> {
  const { kind, name } = parse(words, DATA_RESOURCES);
  return { kind: kind.kind, name };
}

export function spell(kind: string, name: string): string {
  return `${kind.toLowerCase()}/${name}`;
}
