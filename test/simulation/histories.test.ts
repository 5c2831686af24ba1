// SIMULATION_HISTORIES sets the number of histories, and SIMULATION_SEED the seed of the first.
import { expect } from 'chai';
import { playHistories, playHistory, summaryOf } from './run.ts';

const COUNT = Number(process.env.SIMULATION_HISTORIES ?? 300);
const SEED = Number(process.env.SIMULATION_SEED ?? 1);
const RARE_SEEDS = [
  423, 896, 2788, 6077, 6970, 7319, 11019, 11697, 15645, 17158, 18971, 19018, 21136, 21344, 25408, 26396, 41824, 103539,
  139969, 141592, 148447, 56465, 86849, 108060, 157671, 164014, 186508,
];

describe('random histories of a gated rollout', () => {
  it(`keep harmful values in the canary, deliver good ones, and tell the truth (${COUNT} from seed ${SEED})`, function () {
    this.timeout(0);
    const { tally, failures, stories } = playHistories(SEED, COUNT);
    if (process.env.SIMULATION_HISTORIES) console.log(tally);
    if (failures.size > 0) expect.fail([summaryOf(failures), ...stories].join('\n\n'));
    // Or the histories would pass because nothing harmful is ever tried.
    if (COUNT >= 100) expect(tally.canaries).to.be.above(COUNT / 4);
  });

  it('do so for the rare seeds that have shown a fault of the core', () => {
    expect(RARE_SEEDS.flatMap((seed) => playHistory(seed).verdict ?? [])).to.deep.equal([]);
  });
});
