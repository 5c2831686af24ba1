import { type Check, PASS, pending } from './check.ts';

export const notSuspended: Check = (_rollout, { intent }) =>
  intent.suspended ? pending('Suspended', 'is suspended') : PASS;
