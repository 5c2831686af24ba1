import { type Check, PASS, pending } from './check.ts';

export const intervalOver: Check = ({ intervalFrom }, { intent, now }) => {
  const end = intervalFrom === undefined ? now : intervalFrom + intent.strategy.intervalSeconds * 1000;
  return end > now ? pending('PendingRollout', 'waits for its next batch', end) : PASS;
};
