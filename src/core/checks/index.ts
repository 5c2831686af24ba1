// Which checks stand before which step of a rollout.

import type { Place } from '../plan/verdict.ts';
import { allOf, type Check } from './check.ts';
import { revisionTried } from './evidence.ts';
import { workloadsHealthy } from './health.ts';
import { intervalOver } from './interval.ts';
import { notSuspended } from './suspension.ts';
import { everythingVisible } from './visibility.ts';
import { earlierWavesTried, lastPauseOver, pauseOver } from './waves.ts';

/** Asked whenever workloads have vanished. */
export { evidenceRemains } from './evidence.ts';
/** Asked before a batch of content, and before completion. */
export { prerequisitesMet } from './prerequisites.ts';

/** Asked in every pass of a rollout under way. Only when it passes does a batch end, or the rollout go on. */
export const checkGate: Check = (rollout, inputs) =>
  allOf([workloadsHealthy(rollout, inputs), everythingVisible(rollout, inputs)]);

/** Asked before a batch of the given wave. */
export const checkBatch: Check<number> = (rollout, inputs, wave) =>
  allOf([
    notSuspended(rollout, inputs),
    earlierWavesTried(rollout, inputs, wave),
    pauseOver(rollout, inputs, wave),
    intervalOver(rollout, inputs),
  ]);

/** Asked when nothing is left to write but the given places, which keep failing. */
export const checkCompletion: Check<readonly Place[]> = (rollout, inputs, failing) =>
  allOf([revisionTried(rollout, inputs, failing), lastPauseOver(rollout, inputs)]);
