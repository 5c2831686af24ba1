import { setImmediate as settle } from 'node:timers/promises';
import { expect } from 'chai';
import { Turns } from '../../../src/webhook/turns.ts';

/** Each job is its sender's letter and a digit, with its size. */
async function start(jobs: Record<string, number>) {
  const turns = new Turns({ share: 4, total: 8 });
  const running = new Map<string, (error: Error) => void>();
  for (const [name, size] of Object.entries(jobs)) {
    turns.run(name[0], size, () => new Promise((_, fail) => running.set(name, fail))).catch(() => {});
  }
  await settle();
  const fail = async (name) => {
    running.get(name)(new Error('failed'));
    running.delete(name);
    await settle();
  };
  return { running: () => [...running.keys()], fail };
}

describe('turns', () => {
  it("one sender's backlog, others start at once", async () => {
    const { running } = await start({ a1: 20, a2: 20, a3: 1, b1: 2, c1: 2 });
    expect(running()).to.deep.equal(['a1', 'b1', 'c1']);
  });

  it('the total is spent, a new sender goes before the backlog of others', async () => {
    const { running, fail } = await start({ a1: 4, a2: 4, b1: 4, b2: 4, c1: 4 });
    expect(running()).to.deep.equal(['a1', 'b1']);
    await fail('a1');
    expect(running()).to.deep.equal(['b1', 'c1']);
    await fail('b1');
    expect(running()).to.deep.equal(['c1', 'a2']);
  });
});
