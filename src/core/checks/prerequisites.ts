import { isUnproven } from '../rollout/state.ts';
import { type Check, PASS, pending } from './check.ts';

/** Where a stable revision may be needed, nothing goes out that is not stored, or that could not be rolled back. */
export const prerequisitesMet: Check = (rollout, { intent, blocker, isStored }) => {
  if (blocker) return pending(blocker.reason, 'cannot go on');
  return isStored || !isUnproven(rollout, intent) ? PASS : pending('PendingRollout', 'is being stored');
};
