import { type Check, PASS, paused } from './check.ts';

export const contentValid: Check = (_rollout, { invalidContent }) =>
  invalidContent ? paused(invalidContent.reason, 'goes nowhere') : PASS;
