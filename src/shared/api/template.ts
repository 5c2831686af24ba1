// Text with `${alias.key|filter}` in it. There is nothing else to the language, so its cost is linear in what it makes.
import { FORMATS, quote } from './names.ts';

export const FILTERS = ['urlencode', 'json', 'base64', 'trim'] as const;
export type Filter = (typeof FILTERS)[number];

/** The alias of the namespace that a copy is in. Its one key is `name`. */
export const NAMESPACE = 'namespace';
const MOST_FILTERS = 8;
const LITERAL = 'write $${ for a literal ${';

export interface Placeholder {
  alias: string;
  key: string;
  filters: readonly Filter[];
}

export type Template = readonly (string | Placeholder)[];

function parsePlaceholder(inside: string): Placeholder | { problem: string } {
  const [reference = '', ...names] = inside.split('|').map((word) => word.trim());
  const dot = reference.indexOf('.');
  const [alias, key] = [reference.slice(0, dot), reference.slice(dot + 1)];
  const shown = quote(`\${${inside}}`);
  if (dot < 0 || !FORMATS.alias.test(alias) || !FORMATS['data-key'].test(key))
    return { problem: `${shown} is not of the form \${alias.key}; ${LITERAL}` };
  if (alias === NAMESPACE && key !== 'name') return { problem: `${shown} does not exist; use \${namespace.name}` };
  if (names.length > MOST_FILTERS) return { problem: `${shown} has over ${MOST_FILTERS} filters; remove some` };
  const filters = names.flatMap((name) => FILTERS.find((each) => each === name) ?? []);
  if (filters.length < names.length) return { problem: `${shown} has an unknown filter; use ${FILTERS.join(', ')}` };
  return { alias, key, filters };
}

export function parseTemplate(text: string): { template: Template; problem?: undefined } | { problem: string } {
  const template: (string | Placeholder)[] = [];
  let [literal, at] = ['', 0];
  for (let open = text.indexOf('${'); open >= 0; open = text.indexOf('${', at)) {
    if (open > at && text[open - 1] === '$') {
      literal += `${text.slice(at, open)}{`;
      at = open + 2;
      continue;
    }
    const close = text.indexOf('}', open);
    if (close < 0) return { problem: `a \${ is never closed; add the }, or ${LITERAL}` };
    const placeholder = parsePlaceholder(text.slice(open + 2, close));
    if ('problem' in placeholder) return placeholder;
    template.push(literal + text.slice(at, open), placeholder);
    [literal, at] = ['', close + 1];
  }
  template.push(literal + text.slice(at));
  return { template: template.filter((part) => part !== '') };
}
