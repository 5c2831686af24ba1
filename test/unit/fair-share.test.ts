import { mock } from 'node:test';
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { expect } from 'chai';
import { FairShare, type Turn } from '../../src/shared/fair-share.ts';
import { Processor } from '../../src/shared/processor.ts';
import { holdThread } from '../support/thread.ts';

const tenantOf = (key: string) => ({ namespace: key[0], key });

describe('a fair share', () => {
  let begun: { key: string; turn: Turn }[];
  let share: FairShare;
  const limit = (total, perNamespace) => {
    begun = [];
    share = new FairShare({ total, perNamespace, smallBytes: 10 });
  };
  /** Asks for a turn for each key, whose first letter is its namespace. Returns the keys of all that have begun. */
  const ask = async (keys: string, bytes = 0) => {
    for (const key of keys.split(' ').filter(Boolean))
      void share.take(tenantOf(key), bytes).then((taken) => begun.push({ key, turn: taken }));
    await turn();
    return begun.map(({ key }) => key).join(' ');
  };

  it('goes round the namespaces first, and then round the CRs of each', async () => {
    limit({ count: 1, bytes: 100 }, { count: 1, bytes: 100 });
    await ask('x0 a1 a1 a1 a2 a3 b1 b1');
    for (let index = 0; index < 7; index++) {
      begun[index].turn.end();
      await turn();
    }
    expect(await ask('')).to.equal('x0 a1 b1 a2 b1 a3 a1 a1');
  });

  it('leaves turns to others when one namespace asks for all', async () => {
    limit({ count: 3, bytes: 100 }, { count: 2, bytes: 100 });
    expect(await ask('a1 a2 a3 b1 c1')).to.equal('a1 a2 b1');
  });

  it('lets the largest begin alone, and small ones beside it', async () => {
    limit({ count: 9, bytes: 100 }, { count: 9, bytes: 50 });
    expect(await ask('a1 a2 b1', 500)).to.equal('a1');
    expect(await ask('a3 c1', 10)).to.equal('a1 a3 c1');
    begun[0].turn.end();
    expect(await ask('')).to.equal('a1 a3 c1 b1');
  });

  it('can guarantee an equal part of the bytes beside namespaces that have used up the total', async () => {
    begun = [];
    const [total, perNamespace] = [
      { count: 99, bytes: 120 },
      { count: 99, bytes: 60 },
    ];
    share = new FairShare({ total, perNamespace, smallBytes: 10, guaranteesEqualPart: true });
    await ask('a1 a2 b1 b2', 60);
    expect(await ask('c1 c2 c3', 20)).to.equal('a1 b1 c1 c2');
  });

  it('lets a turn grow only while the others leave room', async () => {
    limit({ count: 9, bytes: 100 }, { count: 9, bytes: 50 });
    await ask('a1 a2 b1 c1');
    const [a1, a2, b1, c1] = begun.map((each) => each.turn);
    expect([a1.growTo(60), a2.growTo(11), b1.growTo(60), c1.growTo(11), c1.growTo(10)]).to.deep.equal([
      true,
      false,
      true,
      false,
      true,
    ]);
    a1.end();
    expect([a2.growTo(11), c1.growTo(11)]).to.deep.equal([true, true]);
  });
});

describe('the processor', () => {
  it("runs timers and another tenant's work between the items of a long list", async () => {
    const processor = new Processor();
    let [isOver, visited] = [false, 0];
    const long = processor.each(tenantOf('a1'), Array(2 ** 32 - 1), () => (visited++, !isOver));
    setTimeout(() => void processor.run(tenantOf('b1'), () => (isOver = true)), 1);
    await long;
    expect(visited).to.be.within(1, 2 ** 31);
  });

  const block = () => holdThread(110);
  function turnsInOrder() {
    const processor = new Processor();
    const order: string[] = [];
    const run = (key: string, work = () => {}) => processor.run(tenantOf(key), () => (work(), order.push(key)));
    const blockThenAsk = () => {
      block();
      // Timers fire in the order of their times, however late.
      setTimeout(() => void run('c1'), 50);
    };
    return { order, run, blockThenAsk };
  }

  it('leaves the thread free after long turns, for work that has yet to come', async () => {
    const { order, run, blockThenAsk } = turnsInOrder();
    await Promise.all([run('a1', block), run('b1', blockThenAsk), run('a2'), run('b2')]);
    expect(order).to.deep.equal(['a1', 'b1', 'c1', 'a2', 'b2']);
  });

  it("runs the short steps that follow each other without others' turns in between", async () => {
    const { order, run } = turnsInOrder();
    const smallChange = async () => {
      for (const key of ['b1', 'b2', 'b3']) await run(key);
    };
    // The clock stands still, so that a busy machine cannot make a step long.
    const clock = mock.method(performance, 'now', () => 0);
    await Promise.all([run('a1'), run('a2'), run('a3'), smallChange()]).finally(() => clock.mock.restore());
    expect(order).to.deep.equal(['a1', 'a2', 'b1', 'b2', 'b3', 'a3']);
  });

  it('keeps a long turn from coming between the steps of a small change', async () => {
    const { order, run } = turnsInOrder();
    // The request between the steps outlasts a pause of 110 ms, and not one of 440. Timers fire in the order of their
    // times, however late.
    const smallChange = async () => {
      await run('b1');
      await sleep(150);
      await run('b2');
    };
    await Promise.all([run('a1', block), run('a2'), smallChange()]);
    expect(order).to.deep.equal(['a1', 'b1', 'b2', 'a2']);
  });

  it('resumes namespaces one by one, so that their long turns do not come back to back', async () => {
    const { order, run, blockThenAsk } = turnsInOrder();
    await Promise.all([run('a1', block), run('b1', block), run('a2', blockThenAsk), run('b2', block)]);
    expect(order).to.deep.equal(['a1', 'b1', 'a2', 'c1', 'b2']);
  });

  it('ends a pause although small changes never stop', async () => {
    const { order, run } = turnsInOrder();
    const long = Promise.all([run('a1', block), run('a2')]);
    const deadline = Date.now() + 10_000;
    while (!order.includes('a2') && Date.now() < deadline) await Promise.all([run('b1'), turn()]);
    expect(order.indexOf('a2')).to.be.above(1);
    await long;
  });
});
