import { setImmediate as turn } from 'node:timers/promises';
import { expect } from 'chai';
import { FairShare } from '../../../src/shared/fair-share.ts';
import { WorkQueue } from '../../../src/syncer/queue.ts';
import { eventually } from '../../support/eventually.ts';

const NEVER = Number.POSITIVE_INFINITY;

describe('the work queue', () => {
  let queue: WorkQueue;
  let runs;
  let failed;
  beforeEach(() => {
    [runs, failed] = [[], []];
    const two = { count: 2, bytes: 1 };
    const turns = new FairShare({ total: two, perNamespace: two, smallBytes: 0 });
    queue = new WorkQueue({
      turnFor: (key) => turns.take({ namespace: 'home', key }, 0),
      retry: { baseMs: 1, maxMs: 2 },
      clock: Date.now,
      handle: (key, _turn, isTouched) => new Promise((finish, fail) => runs.push({ key, isTouched, finish, fail })),
      failed: (key) => failed.push(key),
    });
  });
  const started = async () => {
    await turn();
    return runs.map(({ key }) => key).join('');
  };

  it('merges duplicates, and runs so many keys at once, in order of arrival', async () => {
    for (const key of 'ababcc') queue.add(key);
    expect([await started(), queue.depth]).to.deep.equal(['ab', 3]);
    runs[0].finish(NEVER);
    expect(await started()).to.equal('abc');
  });

  it('tells a running key that it was touched, and runs it again afterwards, once', async () => {
    queue.add('a');
    await started();
    expect(runs[0].isTouched()).to.equal(false);
    for (const key of 'aa') queue.add(key);
    expect([await started(), runs[0].isTouched()]).to.deep.equal(['a', true]);
    runs[0].finish(NEVER);
    await started();
    runs[1].finish(NEVER);
    expect([await started(), queue.depth]).to.deep.equal(['aa', 0]);
  });

  it('runs a key again after a failure, and at the time that it asks for', async () => {
    queue.add('a');
    await started();
    runs[0].fail(new Error('no'));
    await eventually(() => runs[1].finish(Date.now() + 5));
    await eventually(() => runs[2].finish(NEVER));
    expect(failed).to.deep.equal(['a']);
  });

  it('does not take a time beyond what setTimeout can hold for now', async () => {
    queue.add('a');
    queue.add('b');
    await started();
    runs[0].finish(Date.now() + 2 ** 32);
    runs[1].finish(Date.now() + 20);
    await eventually(() => runs[2].finish(NEVER));
    expect(await started()).to.equal('abb');
    await queue.stop();
  });

  it('stops when what is running has ended, and starts nothing more', async () => {
    for (const key of 'abc') queue.add(key);
    await started();
    let stopped = false;
    const stopping = queue.stop().then(() => (stopped = true));
    runs[0].finish(0);
    expect([await started(), stopped]).to.deep.equal(['ab', false]);
    runs[1].finish(0);
    await stopping;
  });
});
