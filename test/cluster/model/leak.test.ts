// LEAK_MINUTES plays sequences for so long, in place of a few. MODEL_SEED sets the seed of the first.
import { expect } from 'chai';
import { namespaces } from '../../support/scenario.ts';
import { Leak } from './leak.ts';
import { SEED } from './random.ts';

const MINUTES = Number(process.env.LEAK_MINUTES ?? 0);
const [FEW, SIDE_BY_SIDE] = [6, 3];

describe('random histories of a leak', () => {
  it('never end in an all-clear while a Secret has the value', async function () {
    this.timeout(600_000 + MINUTES * 60_000);
    const tally = { sequences: 0, steps: 0, clear: 0, listed: 0, leaking: 0, refused: 0 };
    const [failures, endsAt] = [[] as string[], Date.now() + MINUTES * 60_000];
    let seed = SEED;
    const play = async () => {
      const [home, ...targets] = await namespaces(4);
      while (seed < SEED + FEW || Date.now() < endsAt) {
        const leak = new Leak(seed++, home, targets, tally);
        await leak.run().catch((error) => {
          failures.push(
            `seed ${leak.seed}: ${error.message} ${JSON.stringify(error.actual)}\n  ${leak.story.join('\n  ')}`,
          );
          console.error(failures.at(-1));
        });
        await leak.clear();
      }
    };
    await Promise.all(Array.from({ length: SIDE_BY_SIDE }, play));
    if (MINUTES > 0) console.log(tally);
    expect(failures.length, 'failed sequences, printed above').to.equal(0);
    expect(Math.min(tally.clear, tally.leaking), 'all-clears, and leaks that were listed').to.be.above(0);
  });
});
