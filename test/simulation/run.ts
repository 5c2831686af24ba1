import { History } from './history.ts';

/** Plays the histories of so many seeds. Each failure tells its story. */
export function playHistories(firstSeed: number, count: number) {
  const tally = { histories: count, passes: 0, canaries: 0, harmfulWrites: 0 };
  const failures: string[] = [];
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const history = new History(seed);
    try {
      history.play();
    } catch (error) {
      const story = history.story.map((line) => `  ${JSON.stringify(line)}`);
      failures.push(
        [`seed ${seed}: ${error.message}`, ...story, JSON.stringify(history.simulation.rollout)].join('\n'),
      );
    }
    tally.passes += history.simulation.passes;
    tally.canaries += history.referee.tally.canaries;
    tally.harmfulWrites += history.referee.tally.harmfulWrites;
  }
  return { tally, failures };
}
