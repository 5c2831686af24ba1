// When to decide again, if no watch brings news before then.
import { NEVER } from '../shared/time.ts';
import type { Wait } from './checks/check.ts';
import type { Failures } from './failures.ts';
import type { Plan } from './plan/verdict.ts';
import { CANNOT_GO_FIRST } from './rollout/held-back.ts';
import type { Inputs } from './rollout/inputs.ts';
import { rollbackTimes } from './rollout/replaced.ts';
import { isOnTrial, type Rollout, workloadsOnTrial } from './rollout/state.ts';
import { isRecovering } from './rollout/watched.ts';

/** How often to look whether the workloads that keep a rollout from going on are still there. */
export const RELIST_MS = 30_000;
const WAITS_ON_WORKLOADS = [...CANNOT_GO_FIRST, 'AwaitingTargets'];

/** Workloads are read and not watched: about 50 reads a second at most, and fewer once nobody is waiting for them. */
export function nextPoll(rollout: Rollout, wait: Wait | undefined, inputs: Inputs): number {
  const onTrial = inputs.payload && isOnTrial(rollout, inputs.intent) ? workloadsOnTrial(rollout) : [];
  const count = onTrial.length + rollout.watched.filter((each) => isRecovering(each, rollout, inputs)).length;
  if (count > 0)
    return inputs.now + Math.max(onTrial.every(({ step }) => step === 'RolledOut') ? 1000 : 500, count * 20);
  const isReporting = rollout.tolerated.length + rollout.restartNeeded.length > 0;
  return isReporting || (wait && WAITS_ON_WORKLOADS.includes(wait.reason)) ? inputs.now + RELIST_MS : NEVER;
}

/** The first retry, end of a wait or end of a hold that lies ahead. */
export function nextDeadline({ targets }: Plan, failures: Failures, wait: Wait | undefined, now: number): number {
  let next = wait?.until ?? NEVER;
  for (const { retryAt } of failures.values()) if (retryAt > now) next = Math.min(next, retryAt);
  for (const verdict of targets) if (verdict.action === 'hold') next = Math.min(next, verdict.until ?? NEVER);
  return next;
}

export function nextRollback(rollout: Rollout, inputs: Inputs): number {
  return Math.min(...rollbackTimes(rollout, inputs).flatMap(([, time]) => (time > inputs.now ? time : [])));
}
