import { History } from './history.ts';
import { Violation } from './referee/facts.ts';

/** So many failures keep their story. */
const MOST_TOLD = 3;

export function playHistory(seed: number, isVerbose = false) {
  const history = new History(seed, isVerbose);
  try {
    history.play();
    return { history };
  } catch (error) {
    const [rule, message] = error instanceof Violation ? [error.rule, error.message] : ['exception', error.stack];
    return { history, rule, verdict: `seed ${seed} breaks "${rule}": ${message}` };
  }
}

/** Plays the histories of so many seeds. `failures` has the seeds that break each rule. */
export function playHistories(firstSeed: number, count: number) {
  const tally = { histories: count, passes: 0, decisions: 0, canaries: 0, excusedWrites: 0, accepts: 0, retries: 0 };
  const failures = new Map<string, number[]>();
  const stories: string[] = [];
  for (let seed = firstSeed; seed < firstSeed + count; seed++) {
    const { history, rule, verdict } = playHistory(seed);
    const { simulation, referee, person, story } = history;
    const counts = {
      passes: simulation.passes,
      decisions: simulation.syncer.decisions,
      ...referee.spread.tally,
      ...person.tally,
    };
    for (const [name, each] of Object.entries(counts)) tally[name] += each;
    if (rule === undefined) continue;
    if (!failures.has(rule)) failures.set(rule, []);
    failures.get(rule)!.push(seed);
    if (stories.length < MOST_TOLD)
      stories.push(`${verdict}\n${story.toString()}\nFor every write: npx tsx test/simulation/replay.ts ${seed}`);
  }
  return { tally, failures, stories };
}

export function summaryOf(failures: Map<string, number[]>) {
  const lines = [...failures].map(
    ([rule, seeds]) => `${rule}: ${seeds.length}, as with ${seeds.slice(0, 6).join(' ')}`,
  );
  return lines.sort().join('\n');
}
