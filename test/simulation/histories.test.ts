// SIMULATION_HISTORIES sets the number of histories, and SIMULATION_SEED the seed of the first.
import { expect } from 'chai';
import { playHistories, summaryOf } from './run.ts';

const COUNT = Number(process.env.SIMULATION_HISTORIES ?? 300);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);

describe('random histories of a gated rollout', () => {
  it(`keep harmful values in the canary, deliver good ones, and tell the truth (${COUNT} from seed ${SEED})`, function () {
    this.timeout(0);
    const { tally, failures, stories } = playHistories(SEED, COUNT);
    if (process.env.SIMULATION_HISTORIES) console.log(tally);
    if (failures.size > 0) expect.fail([summaryOf(failures), ...stories].join('\n\n'));
    // Or the histories would pass because nothing harmful is ever tried.
    if (COUNT >= 100) expect(tally.canaries).to.be.above(COUNT / 4);
  });
});
