// Text with `${alias.key|filter}` in it. There is nothing else to the language, so its cost is linear in what it makes.
import { FORMATS, quote } from './names.ts';

export const FILTERS = ['urlencode', 'json', 'base64', 'trim'] as const;
export type Filter = (typeof FILTERS)[number];

/** The alias of the namespace that a copy is in. Its one key is `name`. */
export const NAMESPACE = 'namespace';
/**
 * In all of a spec's templates. A placeholder can expand to a whole MiB, and each `${namespace.name}` is listed in a
 * stored revision's annotation.
 */
export const MOST_PLACEHOLDERS = 1000;
const MOST_FILTERS = 8;
const LITERAL = 'write $${ for a literal ${';

const BASIC_AUTH = 'basicauth:';

export interface KeyOfSource {
  alias: string;
  key: string;
}

interface Placeholder extends KeyOfSource {
  /** A KeyOfSource is the filter `basicauth`, and names the key that holds the password. */
  filters: readonly (Filter | KeyOfSource)[];
}

export type Template = readonly (string | Placeholder)[];

function parseKeyOfSource(text: string): KeyOfSource | undefined {
  const dot = text.indexOf('.');
  const [alias, key] = [text.slice(0, dot), text.slice(dot + 1)];
  return dot >= 0 && FORMATS.alias.test(alias) && FORMATS['data-key'].test(key) ? { alias, key } : undefined;
}

function parseFilter(name: string): Filter | KeyOfSource | undefined {
  return name.startsWith(BASIC_AUTH)
    ? parseKeyOfSource(name.slice(BASIC_AUTH.length).trim())
    : FILTERS.find((each) => each === name);
}

function parsePlaceholder(inside: string): Placeholder | { problem: string } {
  const [text = '', ...names] = inside.split('|', MOST_FILTERS + 2).map((word) => word.trim());
  const reference = parseKeyOfSource(text);
  const problem = (what: string): { problem: string } => ({ problem: `${quote(`\${${inside}}`)} ${what}` });
  if (!reference) return problem(`is not of the form \${alias.key}; ${LITERAL}`);
  const { alias, key } = reference;
  if (alias === NAMESPACE && key !== 'name') return problem(`does not exist; use \${namespace.name}`);
  if (names.length > MOST_FILTERS) return problem(`has over ${MOST_FILTERS} filters; remove some`);
  const filters = names.flatMap((name) => parseFilter(name) ?? []);
  if (filters.length < names.length)
    return problem(`has an unknown filter; use ${FILTERS.join(', ')} or ${BASIC_AUTH}ALIAS.KEY`);
  // A stored revision lists the filters of a namespace's name in an annotation, where no password may go.
  if (filters.some((filter) => typeof filter !== 'string' && [alias, filter.alias].includes(NAMESPACE)))
    return problem(`gives basicauth the namespace's name; use two keys of sources`);
  return { alias, key, filters };
}

/** The aliases of the sources whose values a template takes. */
export function aliasesIn(template: Template): string[] {
  return template
    .flatMap((part) => (typeof part === 'string' ? [] : [part, ...part.filters]))
    .flatMap((each) => (typeof each === 'string' || each.alias === NAMESPACE ? [] : each.alias));
}

type ParsedTemplate = { template: Template; problem?: undefined } | { template?: undefined; problem: string };

/** Ends early, with a template that is cut short, once `budget.placeholders` is below zero. */
export function parseTemplate(
  text: string,
  budget: { placeholders: number } = { placeholders: Infinity },
): ParsedTemplate {
  const template: (string | Placeholder)[] = [];
  const literal = (from: number, to?: number): string => text.slice(from, to).split('$${').join('${');
  const opening = /(?<!\$)\$\{/g;
  let at = 0;
  for (let open = opening.exec(text); open && --budget.placeholders >= 0; open = opening.exec(text)) {
    const close = text.indexOf('}', open.index);
    if (close < 0) return { problem: `a \${ is never closed; add the }, or ${LITERAL}` };
    const placeholder = parsePlaceholder(text.slice(open.index + 2, close));
    if ('problem' in placeholder) return placeholder;
    template.push(literal(at, open.index), placeholder);
    opening.lastIndex = at = close + 1;
  }
  if (budget.placeholders >= 0) template.push(literal(at));
  return { template: template.filter((part) => part !== '') };
}

/** The templates of a spec's entries. Undefined if they have over MOST_PLACEHOLDERS, and no more than that are parsed. */
export function parseTemplates(entries: readonly { template?: string }[]): ParsedTemplate[] | undefined {
  const budget = { placeholders: MOST_PLACEHOLDERS };
  const parsed = entries.map(({ template = '' }) => parseTemplate(template, budget));
  return budget.placeholders < 0 ? undefined : parsed;
}
