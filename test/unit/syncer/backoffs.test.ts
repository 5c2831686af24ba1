import { expect } from 'chai';
import { Backoffs } from '../../../src/syncer/retry/backoffs.ts';

const REFUSED = { reason: 'Forbidden', message: 'refused' };
const atTimeZero = () => new Backoffs({ baseMs: 100, maxMs: 1000 }, () => 0);

describe('a target that keeps failing', () => {
  it('waits twice as long each time, up to the limit', () => {
    const backoffs = atTimeZero();
    for (const longest of [100, 200, 400, 800, 1000, 1000]) {
      backoffs.record('target', REFUSED);
      expect(backoffs.isDue('target')).to.equal(false);
      expect(backoffs.all.get('target')!.retryAt).to.be.within(longest / 2, longest);
    }
  });

  it('is read at once after a failed write, but not after a failed read', () => {
    const backoffs = atTimeZero();
    backoffs.record('target', REFUSED, 2);
    expect([backoffs.isReadDue('target'), backoffs.isDue('target')]).to.deep.equal([true, false]);
    backoffs.record('target', REFUSED);
    expect(backoffs.isReadDue('target')).to.equal(false);
  });

  it('is not retried together with another that failed at the same moment', () => {
    const backoffs = atTimeZero();
    for (const key of ['one', 'other']) backoffs.record(key, REFUSED);
    expect(backoffs.all.get('one')!.retryAt).to.not.equal(backoffs.all.get('other')!.retryAt);
  });
});
