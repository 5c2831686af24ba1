import { expect } from 'chai';
import fc from 'fast-check';
import { KINDS } from '../../../src/shared/api/kinds/index.ts';
import { following, interpreted, MINIMAL, SEEDED } from './specs.ts';

for (const { kind, schema } of KINDS) {
  describe(`any ${kind} spec`, () => {
    it('is accepted or gets problems with paths, and is never changed', () => {
      const property = fc.property(fc.oneof(fc.jsonValue(), following(schema, 2), following(schema, 1)), (spec) => {
        const before = JSON.stringify(spec);
        const { valid, problems = [] } = interpreted(kind, spec);
        expect(problems.length === 0).to.equal(valid);
        for (const { path } of problems) expect(path).to.match(/^spec($|[.[])/);
        expect(JSON.stringify(spec)).to.equal(before);
      });
      fc.assert(property, SEEDED);
    });

    it('once defaulted is valid, needs no correction, and defaults to itself', () => {
      const property = fc.property(following(schema), (drawn) => {
        // Few specs are valid as a whole, so each field that is refused gives way to that of a plain one.
        const refused = (interpreted(kind, drawn).problems ?? []).map(({ path }) => path.split(/[.[]/)[1]);
        const kept = Object.entries(drawn).filter(([field]) => !refused.includes(field));
        const first = interpreted(kind, { ...MINIMAL[kind], ...Object.fromEntries(kept) });
        fc.pre(first.valid);
        expect(interpreted(kind, JSON.parse(JSON.stringify(first.spec)))).to.deep.equal({ ...first, corrections: [] });
      });
      fc.assert(property, { ...SEEDED, numRuns: 100 });
    });
  });
}
