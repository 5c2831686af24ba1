// Which checks stand before which step of a rollout.
import { allOf, type Check } from './check.ts';
import { workloadsHealthy } from './health.ts';
import { intervalOver } from './interval.ts';
import { notSuspended } from './prerequisites.ts';
import { everythingVisible } from './visibility.ts';
import { earlierWavesTried, pauseOver } from './waves.ts';

/** Asked in every pass of a rollout under way. Only when it passes does a batch end, or the rollout go on. */
export const checkGate: Check = (rollout, inputs) =>
  allOf([workloadsHealthy, everythingVisible].map((check) => check(rollout, inputs)));

/** Asked before a batch of the given wave. */
export const checkBatch: Check<number> = (rollout, inputs, wave) =>
  allOf([
    notSuspended(rollout, inputs),
    earlierWavesTried(rollout, inputs, wave),
    pauseOver(rollout, inputs, wave),
    intervalOver(rollout, inputs),
  ]);
