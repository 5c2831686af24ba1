// Users of Reflector write "all except" with a lookahead. RE2JS has none, but runs a lookbehind in linear time, and a lookahead
// is a lookbehind once both the pattern and the name are read from right to left.
import { type AST, RegExpParser, RegExpSyntaxError } from '@eslint-community/regexpp';

/** Escapes that JavaScript's grammar reads as letters, and that have a side or a length in .NET's. */
const MISREAD = /\\[AzZGQpPk]/;

class Unsupported extends Error {}

function reversedAll(alternatives: readonly AST.Alternative[]): string {
  return alternatives.map(({ elements }) => elements.map(reversed).reverse().join('')).join('|');
}

function reversedAssertion(node: AST.Assertion): string {
  switch (node.kind) {
    case 'start':
      return '$';
    case 'end':
      return '^';
    case 'word':
      return node.raw;
    case 'lookahead':
      return `(?<${node.negate ? '!' : '='}${reversedAll(node.alternatives)})`;
    case 'lookbehind':
      throw new Unsupported();
  }
}

function reversed(node: AST.Element): string {
  switch (node.type) {
    case 'Assertion':
      return reversedAssertion(node);
    case 'Group':
    case 'CapturingGroup':
      return `(?:${reversedAll(node.alternatives)})`;
    case 'Quantifier':
      return reversed(node.element) + node.raw.slice(node.element.raw.length);
    case 'Backreference':
      throw new Unsupported();
    case 'Character':
      return `\\x{${node.value.toString(16)}}`;
    default:
      return node.raw;
  }
}

function isOneCharacter({ type }: AST.Element): boolean {
  return type === 'Character' || type === 'CharacterSet' || type === 'CharacterClass';
}

/** Whether a match that starts with the name cannot stop short of its end, if the whole name matches. */
function runsToTheEnd({ elements }: AST.Alternative, isAlone: boolean): boolean {
  const last = elements.at(-1);
  if (last?.type === 'Assertion' && last.kind === 'end') return true;
  if (last?.type !== 'Quantifier' || !last.greedy || last.max !== Number.POSITIVE_INFINITY) return false;
  if (last.element.raw === '.') return true;
  const isFixed = (element: AST.Element): boolean => element.type === 'Assertion' || isOneCharacter(element);
  const { element } = last;
  const repeated =
    'alternatives' in element && element.alternatives.length === 1 ? element.alternatives[0]?.elements : [element];
  return isAlone && [...elements.slice(0, -1), ...(repeated ?? [])].every(isFixed);
}

interface Reversed {
  /** In RE2's syntax, with lookbehinds. It matches a whole name backwards where the pattern matches it forwards. */
  expression: string;
  /** Whether the first match in a name that matches as a whole is always that whole. Matching backwards cannot tell otherwise. */
  isFirstMatchWhole: boolean;
}

/** Undefined unless the pattern has a lookahead, and nothing else that RE2 lacks. */
export function reversePattern(pattern: string): Reversed | undefined {
  if (!/\(\?[=!]/.test(pattern) || MISREAD.test(pattern)) return undefined;
  try {
    const { alternatives } = new RegExpParser({ ecmaVersion: 2018 }).parsePattern(pattern);
    return {
      expression: reversedAll(alternatives),
      isFirstMatchWhole: alternatives.every((each) => runsToTheEnd(each, alternatives.length === 1)),
    };
  } catch (error) {
    if (error instanceof RegExpSyntaxError || error instanceof Unsupported) return undefined;
    throw error;
  }
}
