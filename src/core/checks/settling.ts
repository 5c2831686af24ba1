import { settlingOf } from '../rollout/state.ts';
import { type Check, PASS, paused } from './check.ts';

/** A source that never comes to rest is rolled out after this many times `settleSeconds`. */
const MOST_PERIODS = 5;

export const contentSettled: Check = (rollout, inputs) => {
  const settling = settlingOf(rollout);
  if (!settling) return PASS;
  const periodMs = inputs.intent.strategy.settleSeconds * 1000;
  const end = Math.min(settling.lastChangeAt + periodMs, settling.firstChangeAt + MOST_PERIODS * periodMs);
  return end > inputs.now ? paused('Settling', 'waits for further edits', end) : PASS;
};
