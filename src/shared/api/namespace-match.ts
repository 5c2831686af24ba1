// Namespaces by regular expressions and selectors. Any tenant can write these, so they run in linear time and bounded size.
import { RE2JS, RE2JSException } from 're2js';
import Type, { type Static, type TArray } from 'typebox';
import type { Labels } from '../kube/objects.ts';
import { reversePattern } from './lookahead.ts';
import { NAMESPACE_NAME } from './names.ts';
import { closed, type Problem } from './schema.ts';
import { matchesSelector, Selector, selectorNarrows, selectorProblems } from './selector.ts';

/** `a{1000}` is 7 characters and 1,000 instructions, so the text must be bounded before it is compiled. */
export const MOST_CHARACTERS = 1024;
/** For one list of terms. Matching a name takes at most this many steps for each of its characters. */
const MOST_INSTRUCTIONS = 5000;
/** No pattern with a fixed part matches these. */
const ARBITRARY_NAMES = ['zjqvxkwh', 'q7xk2-vz9w'];

const Term = closed('The namespaces that match any of the patterns, or the selector.', {
  patterns: Type.Optional(
    Type.Array(Type.String({ maxLength: MOST_CHARACTERS }), {
      maxItems: 1000,
      description: "Regular expressions in RE2's syntax, with lookaheads, each for a whole name.",
    }),
  ),
  firstMatch: Type.Optional(
    Type.Boolean({
      description: "As in Reflector, a pattern's first match must be the whole name, so a|ab misses ab.",
    }),
  ),
  selector: Type.Optional(Selector),
});
export type Term = Static<typeof Term>;

export function termList(description: string): TArray<typeof Term> {
  return Type.Array(Term, { minItems: 1, maxItems: 8, description });
}

/** A compiled regular expression. */
interface Pattern {
  /** Matching takes at most this many steps for each character. */
  size: number;
  matchesWhole: (name: string) => boolean;
  /** Whether the first match is the whole name. Unset where a lookahead leaves that unknown. */
  firstMatchIsWhole: ((name: string) => boolean) | undefined;
}

/** Undefined if it is no regular expression in RE2's syntax. */
export function compileRe2(expression: string, flags?: number): RE2JS | undefined {
  try {
    return RE2JS.compile(expression, flags);
  } catch (error) {
    if (error instanceof RE2JSException) return undefined;
    throw error;
  }
}

/** Takes RE2's syntax, and lookaheads. */
export function compilePattern(expression: string): Pattern | undefined {
  const reversed = reversePattern(expression);
  const program = reversed ? compileRe2(reversed.expression, RE2JS.LOOKBEHINDS) : compileRe2(expression);
  if (!program) return undefined;
  const size = program.programSize();
  if (reversed) {
    const matchesWhole = (name: string): boolean => program.matcher(Array.from(name).reverse().join('')).matches();
    return { size, matchesWhole, firstMatchIsWhole: reversed.isFirstMatchWhole ? matchesWhole : undefined };
  }
  const firstMatchIsWhole = (name: string): boolean => {
    const matcher = program.matcher(name);
    return matcher.find() && matcher.group() === name;
  };
  return { size, matchesWhole: (name) => program.matcher(name).matches(), firstMatchIsWhole };
}

export function* termProblems(terms: readonly Term[] = [], at: string): Iterable<Problem> {
  let instructions = 0;
  for (const [index, { patterns, firstMatch, selector }] of terms.entries()) {
    if (!patterns && !selector) yield { path: `${at}[${index}]`, message: 'needs patterns or a selector; set one' };
    yield* selectorProblems(selector, `${at}[${index}].selector`);
    for (const [position, pattern] of (patterns ?? []).entries()) {
      if (NAMESPACE_NAME.test(pattern) || pattern.length > MOST_CHARACTERS || instructions > MOST_INSTRUCTIONS)
        continue;
      const [program, path] = [compilePattern(pattern), `${at}[${index}].patterns[${position}]`];
      instructions += program?.size ?? 0;
      if (!program)
        yield {
          path,
          message:
            "is no regular expression that can run; use RE2's syntax, with lookaheads if needed, and no lookbehind or backreference",
        };
      else if (firstMatch && !program.firstMatchIsWhole)
        yield { path, message: 'has a lookahead, and its first match could stop short; end it with $' };
      if (instructions > MOST_INSTRUCTIONS)
        yield { path, message: 'makes the patterns too large to run; use fewer or shorter repeats' };
    }
  }
}

type NameTest = (name: string) => boolean;

function testOf({ patterns = [], firstMatch }: Term): NameTest {
  const names = new Set(patterns.filter((each) => NAMESPACE_NAME.test(each)));
  const programs = patterns.flatMap((each) => (names.has(each) ? [] : (compilePattern(each) ?? [])));
  const tests = programs.flatMap((program) => (firstMatch ? program.firstMatchIsWhole : program.matchesWhole) ?? []);
  return (name) => names.has(name) || tests.some((test) => test(name));
}

/** The namespaces for which every term holds. Without any term, that is all of them. */
export class NamespaceMatch {
  /** Weak, since a short pattern can compile to much. */
  #compiled: WeakRef<NameTest[]> | undefined;

  constructor(readonly terms: readonly Term[]) {}

  includes({ name, labels }: { name: string; labels: Labels }): boolean {
    const tests = this.tests();
    return this.terms.every(
      ({ selector }, index) => (selector && matchesSelector(selector, labels)) || tests[index]?.(name),
    );
  }

  /** Whether a pattern is just this name. */
  spellsOut(name: string): boolean {
    return this.terms.some(({ patterns = [] }) => patterns.some((each) => each.replaceAll(/^\^|\$$/g, '') === name));
  }

  /** Whether a namespace needs some name or label of its own to be included. */
  narrows(): boolean {
    const tests = this.tests();
    return this.terms.some(
      ({ selector }, index) =>
        (!selector || selectorNarrows(selector)) && !ARBITRARY_NAMES.some((name) => tests[index]?.(name)),
    );
  }

  private tests(): NameTest[] {
    const known = this.#compiled?.deref();
    if (known) return known;
    const tests = this.terms.map(testOf);
    this.#compiled = new WeakRef(tests);
    return tests;
  }
}
