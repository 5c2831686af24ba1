// SIMULATION_HISTORIES sets the number of histories, and SIMULATION_SEED the seed of the first.
import { expect } from 'chai';
import { playHistories } from './run.ts';

const COUNT = Number(process.env.SIMULATION_HISTORIES ?? 2000);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

describe('random histories of a gated rollout', () => {
  it(`keep harmful content in its first batch, and deliver good content (${COUNT} from seed ${SEED})`, function () {
    this.timeout(0);
    const { tally, failures } = playHistories(SEED, COUNT);
    if (process.env.SIMULATION_HISTORIES) console.log({ ...tally, failures: failures.length });
    expect(failures.length, failures.slice(0, 3).join('\n\n')).to.equal(0);
    // Or the histories would pass because nothing harmful is ever tried.
    if (COUNT >= 100) expect(tally.canaries).to.be.above(COUNT / 4);
  });
});
