// npx tsx test/simulation/replay.ts SEED tells one history in full: each write, restart and change of the status.
import { playHistory } from './run.ts';

const seed = Number(process.argv[2]);
if (Number.isInteger(seed)) {
  const { history, verdict } = playHistory(seed, true);
  console.log(`${history.story.toString()}\n${verdict ?? `seed ${seed} breaks no rule`}`);
  process.exitCode = verdict ? 1 : 0;
} else {
  console.error('usage: npx tsx test/simulation/replay.ts SEED');
  process.exitCode = 2;
}
