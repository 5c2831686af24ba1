// Label selectors as text, in the grammar of `kubectl -l` and in Reflector's own.
import { FORMATS } from '../../shared/api/names.ts';
import type { Selector } from '../../shared/api/selector.ts';
import type { Complain } from './replication.ts';
import { trim } from './text.ts';

type Requirement = NonNullable<Selector['matchExpressions']>[number];
type Grammar = 'kubernetes' | 'reflector';

/** The expressions below take quadratic time at worst, which this keeps to milliseconds. */
const MOST_CHARACTERS = 4096;
const COMMA_OUTSIDE_PARENTHESES = /,(?![^()]*\))/;
const SET = /^(\S+)\s+(in|notin)\s*\(([^()]*)\)$/;
const EQUALITY = /^([^\s!=]+)\s*(==?|!=)\s*(\S*)$/;
const NUMBER_COMPARISON = /^[^\s<>]+\s*[<>]\s*\d+$/;

/** Kubernetes takes an empty item for the empty value, so `k notin ()` is valid there. Reflector drops the item. */
function valuesIn(list: string, grammar: Grammar): string[] {
  const items = list.split(',');
  if (grammar === 'kubernetes') return items.map(trim);
  return items.some(trim) ? items.filter(Boolean).map(trim) : [];
}

function parseRequirement(text: string, grammar: Grammar): Requirement {
  const [, listed, word, list = ''] = SET.exec(text) ?? [];
  if (listed) return { key: listed, operator: word === 'in' ? 'In' : 'NotIn', values: valuesIn(list, grammar) };
  const [, compared, sign, value = ''] = EQUALITY.exec(text) ?? [];
  if (compared) return { key: compared, operator: sign === '!=' ? 'NotIn' : 'In', values: [value] };
  return text.startsWith('!')
    ? { key: trim(text.slice(1)), operator: 'DoesNotExist' }
    : { key: text, operator: 'Exists' };
}

function isValid({ key, values }: Requirement): boolean {
  return (
    FORMATS['label-key'].test(key) && (!values || (values.length > 0 && values.every(FORMATS['label-value'].test)))
  );
}

function selectorOf(text: string, grammar: Grammar): Selector | 'malformed' | 'compares-numbers' {
  // Kubernetes knows four kinds of space. Any other is part of a word, and so makes it invalid.
  if (grammar === 'kubernetes' ? /[^!-~ \t\r\n]/.test(text) : text.includes('\uFEFF')) return 'malformed';
  if (trim(text) === '') return {};
  const all = text.split(COMMA_OUTSIDE_PARENTHESES).map(trim);
  const parts = grammar === 'reflector' ? all.filter(Boolean) : all;
  if (parts.length === 0) return 'malformed';

  const labels = new Map<string, string>();
  const matchExpressions: Requirement[] = [];
  for (const part of parts) {
    if (grammar === 'kubernetes' && NUMBER_COMPARISON.test(part)) return 'compares-numbers';
    const requirement = parseRequirement(part, grammar);
    if (!isValid(requirement)) return 'malformed';
    const { key, operator, values: [value, ...others] = [] } = requirement;
    // In Reflector, a later `k=b` replaces an earlier `k=a`, and leaves `k in (a)` standing.
    const fitsLabels = grammar === 'reflector' ? !SET.test(part) : others.length === 0 && !labels.has(key);
    if (operator === 'In' && value !== undefined && fitsLabels) labels.set(key, value);
    else matchExpressions.push(requirement);
  }
  return {
    ...(labels.size > 0 && { matchLabels: Object.fromEntries(labels) }),
    ...(matchExpressions.length > 0 && { matchExpressions }),
  };
}

/** Blank text matches every namespace. Undefined, which matches none, comes with a complaint. */
export function parseSelector(text: string, grammar: Grammar, complain: Complain): Selector | undefined {
  const result = text.length > MOST_CHARACTERS ? 'too-long' : selectorOf(text, grammar);
  if (typeof result === 'object') return result;
  if (result === 'malformed') complain('malformed', 'is no label selector', ', so it matches no namespace');
  else if (result === 'too-long') complain('unsupported', `is over ${MOST_CHARACTERS} characters`, ', and is left out');
  else complain('unsupported', 'compares numbers, which no namespaceSelector can', ', and is left out');
  return undefined;
}
