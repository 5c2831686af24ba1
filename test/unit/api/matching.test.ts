import { expect } from 'chai';
import fc from 'fast-check';
import { matchesAnyGlob, matchesGlob } from '../../../src/shared/api/glob.ts';
import { matchesSelector } from '../../../src/shared/api/selector.ts';
import { SEEDED } from './specs.ts';

describe('globs', () => {
  it('agree with an anchored regular expression', () => {
    const textOf = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
    const property = fc.property(textOf(['a', 'b', '*', '?']), textOf(['a', 'b']), (glob, text) => {
      const reference = new RegExp(`^${glob.replaceAll('?', '.').replaceAll('*', '.*')}$`);
      expect(matchesGlob(glob, text)).to.equal(reference.test(text));
    });
    fc.assert(property, { ...SEEDED, numRuns: 5000 });
  });

  it('agree with a table of all prefixes on long texts, alone and in a list', () => {
    const reference = (glob, text) => {
      let row = [true, ...Array(text.length).fill(false)];
      for (const wanted of glob) {
        const first = row.indexOf(true);
        row = row.map((_, at, above) =>
          wanted === '*' ? first >= 0 && at >= first : at > 0 && above[at - 1] && ['?', text[at - 1]].includes(wanted),
        );
      }
      return row.at(-1);
    };
    // A random glob hardly ever matches a long text, so each is made from the text, by a few edits.
    const edit = fc.tuple(fc.nat(317), fc.nat(40), fc.constantFrom('*', '*', '**', '?', 'b', 'é', 'mask', 'mask'));
    const edited = (text, edits) =>
      edits.reduce((glob, [place, length, put]) => {
        const at = place % (glob.length + 1);
        const middle = put === 'mask' ? glob.slice(at, at + length).replaceAll('a', '?') : put;
        return glob.slice(0, at) + middle + glob.slice(at + (put.length === 1 && put !== '*' ? 1 : length));
      }, text);
    const texts = fc.string({ unit: fc.constantFrom('a', 'a', 'b'), maxLength: 317, size: 'max' });
    const property = fc.property(texts, fc.array(fc.array(edit), { maxLength: 3 }), (text, lists) => {
      const globs = lists.map((edits) => edited(text, edits));
      const expected = globs.map((glob) => reference(glob, text));
      expect(globs.map((glob) => matchesGlob(glob, text))).to.deep.equal(expected);
      expect(matchesAnyGlob(globs, text)).to.equal(expected.includes(true));
    });
    fc.assert(property, { ...SEEDED, numRuns: 1000 });
  });

  it('finish on a pattern that would stall a backtracking matcher', () => {
    expect(matchesGlob(`${'*a'.repeat(31)}b`, 'a'.repeat(63))).to.equal(false);
  });
});

describe('selectors', () => {
  const where = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });
  for (const [selector, matches] of [
    [{}, true],
    [{ matchLabels: { team: 'a', blank: '' } }, true],
    [{ matchLabels: { absent: '' } }, false],
    [where('team', 'In', 'a', 'b'), true],
    [where('absent', 'In', ''), false],
    [where('team', 'NotIn', 'a'), false],
    [where('absent', 'NotIn', 'a'), true],
    [where('blank', 'Exists'), true],
    [where('constructor', 'Exists'), false],
    [where('blank', 'DoesNotExist'), false],
    [{ matchLabels: { team: 'a' }, ...where('absent', 'Exists') }, false],
  ] as any[]) {
    it(`${JSON.stringify(selector)}, ${matches ? 'matches' : 'does not match'}`, () => {
      expect(matchesSelector(selector, { team: 'a', blank: '' })).to.equal(matches);
    });
  }
});
