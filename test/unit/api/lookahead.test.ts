import { expect } from 'chai';
import fc from 'fast-check';
import { compilePattern } from '../../../src/shared/api/namespace-match.ts';
import { SEED } from '../core/fixtures.ts';

describe('a pattern with a lookahead', () => {
  const NAMES = ['shop-a', 'shop-test-a', 'kube-system', 'my-kube', 'web'];
  const ROWS = {
    '^shop-(?!test-).*': ['shop-a'],
    '^((?!kube).)*$': ['shop-a', 'shop-test-a', 'web'],
    '^(?!kube-system$|web$).+': ['shop-a', 'shop-test-a', 'my-kube'],
    '(?!shop)[a-z-]+': ['kube-system', 'my-kube', 'web'],
    '(?=.*-a$)(?!.*test).*': ['shop-a'],
  };
  for (const [pattern, names] of Object.entries(ROWS))
    it(`${pattern} picks ${names.join(', ')}`, () =>
      expect(NAMES.filter(compilePattern(pattern)!.firstMatchIsWhole!)).to.deep.equal(names));

  it("agrees with JavaScript's own engine", () => {
    const { sequence } = fc.letrec<Record<string, string>>((tie) => ({
      atom: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom('a', 'b', '-', '.', '[ab]', '[^a]'),
        tie('choice').map((text) => `(${text})`),
      ),
      piece: fc.oneof(
        { maxDepth: 2 },
        fc.tuple(tie('atom'), fc.constantFrom('', '', '*', '+', '?', '{2}', '*?')).map((parts) => parts.join('')),
        fc.tuple(fc.constantFrom('!', '='), tie('choice')).map(([sign, text]) => `(?${sign}${text})`),
        fc.constantFrom('^', '$'),
      ),
      sequence: fc.array(tie('piece'), { minLength: 1, maxLength: 3 }).map((parts) => parts.join('')),
      choice: fc.array(tie('sequence'), { minLength: 1, maxLength: 2 }).map((parts) => parts.join('|')),
    }));
    const names = fc.array(fc.string({ unit: fc.constantFrom('a', 'b', '-'), minLength: 1, maxLength: 4 }), {
      minLength: 20,
      maxLength: 20,
    });
    fc.assert(
      fc.property(sequence, sequence, names, (ahead, rest, some) => {
        const text = `(?!${ahead})${rest}`;
        const { matchesWhole, firstMatchIsWhole } = compilePattern(text)!;
        for (const name of some) {
          expect(matchesWhole(name), `${text} on ${name}`).to.equal(new RegExp(`^(?:${text})$`).test(name));
          if (firstMatchIsWhole)
            expect(firstMatchIsWhole(name), `${text} on ${name}`).to.equal(new RegExp(text).exec(name)?.[0] === name);
        }
      }),
      { ...SEED, numRuns: 1000 },
    );
  });
});
