import { isRollback } from '../rollout/inputs.ts';
import { type Check, PASS, paused } from './check.ts';

export const contentValid: Check = (rollout, inputs) =>
  inputs.invalidContent && !isRollback(rollout, inputs) ? paused(inputs.invalidContent.reason, 'goes nowhere') : PASS;
