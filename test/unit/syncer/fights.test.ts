import { expect } from 'chai';
import { Fights } from '../../../src/syncer/retry/fights.ts';

/** The wait in seconds after each change, where each comes so many seconds after the last one's wait is over. */
function waitsAfter(gaps: number[], kinds = ['write']) {
  let now = 0;
  const fights = new Fights(10_000, () => now);
  return gaps.map((gap, index) => {
    now += gap * 1000;
    const waitMs = (fights.note('copy', kinds[index % kinds.length]) ?? now) - now;
    now += waitMs;
    return waitMs / 1000;
  });
}

describe('the wait after a change to one object', () => {
  it('doubles up to the limit, from the fifth in a row', () => {
    expect(waitsAfter(Array(10).fill(0.3))).to.deep.equal([0, 0, 0, 0, 1, 2, 4, 8, 10, 10]);
  });

  it('grows against a slow opponent too', () => {
    expect(waitsAfter(Array(6).fill(25)).at(-1)).to.equal(2);
  });

  it('is over after a calm spell', () => {
    expect(waitsAfter([0, 0, 0, 0, 0, 0, 31]).slice(-2)).to.deep.equal([2, 0]);
  });

  it('never begins for a target that comes and goes', () => {
    expect(waitsAfter(Array(10).fill(0), ['write', 'removal'])).to.deep.equal(Array(10).fill(0));
  });
});
