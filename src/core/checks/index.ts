// Which checks stand before which step of a rollout.

import type { Place } from '../plan/verdict.ts';
import { isRollback } from '../rollout/inputs.ts';
import { wavesApproved } from './approval.ts';
import { baked } from './bake.ts';
import { allOf, type Check, PASS } from './check.ts';
import { contentValid } from './content.ts';
import { revisionTried } from './evidence.ts';
import { workloadsHealthy } from './health.ts';
import { intervalOver } from './interval.ts';
import { prerequisitesMet } from './prerequisites.ts';
import { contentSettled } from './settling.ts';
import { notSuspended } from './suspension.ts';
import { everythingVisible } from './visibility.ts';
import { earlierWavesTried, lastPauseOver, pauseOver } from './waves.ts';
import { insideWindow, startedInsideWindow } from './windows.ts';

/** Asked whenever workloads have vanished. */
export { evidenceRemains } from './evidence.ts';

function unlessRollback(check: Check): Check {
  return (rollout, inputs) => (isRollback(rollout, inputs) ? PASS : check(rollout, inputs));
}

/** Asked before an attempt starts. */
export const checkStart: Check = unlessRollback(contentSettled);

/** Asked before a batch of content, and before completion. */
export const checkRevision: Check = (rollout, inputs) =>
  allOf([unlessRollback(contentValid)(rollout, inputs), prerequisitesMet(rollout, inputs)]);

/** Asked in every pass of a rollout under way. Only when it passes does a batch end, or the rollout go on. */
export const checkGate: Check = (rollout, inputs) =>
  allOf([workloadsHealthy(rollout, inputs), everythingVisible(rollout, inputs), baked(rollout, inputs)]);

/** Asked before a batch of the given wave. */
export const checkBatch: Check<number> = (rollout, inputs, wave) =>
  allOf([
    notSuspended(rollout, inputs),
    earlierWavesTried(rollout, inputs, wave),
    pauseOver(rollout, inputs, wave),
    wavesApproved(rollout, inputs, wave),
    unlessRollback(insideWindow)(rollout, inputs),
    intervalOver(rollout, inputs),
  ]);

/** Asked when nothing is left to write but the given places, which keep failing. */
export const checkCompletion: Check<readonly Place[]> = (rollout, inputs, failing) =>
  allOf([
    revisionTried(rollout, inputs, failing),
    lastPauseOver(rollout, inputs),
    startedInsideWindow(rollout, inputs),
    wavesApproved(rollout, inputs, inputs.intent.strategy.waves.length),
  ]);
