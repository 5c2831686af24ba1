import { listSome } from '../../shared/api/names.ts';
import { copyIn, hasContent, type Inputs, isAltered, verdictOnCopyOf } from '../rollout/inputs.ts';
import { isUndone, lookUp } from '../rollout/restarts.ts';
import { isOnTrial, mayStartPods, type Rollout, type WatchedWorkload, workloadsOnTrial } from '../rollout/state.ts';
import { mustBeJudgedAgain } from '../rollout/watched.ts';
import type { Workload } from '../workloads/workload.ts';
import { bakeMsOf } from './bake.ts';
import { type Check, PASS, pending } from './check.ts';

/** A workload that somebody has rescued may be healthy, but not on this revision. */
function whyNotOnRevision(
  watched: WatchedWorkload,
  workload: Workload | undefined,
  inputs: Inputs,
): string | undefined {
  const verdict = verdictOnCopyOf(watched, inputs);
  const [isWritten, isEdited] = [hasContent(verdict, inputs), isAltered(verdict, inputs)];
  if (isWritten && isEdited && verdict?.action === 'hold') return 'its copy was held and edited';
  const copy = copyIn(verdict);
  if (isWritten && copy && copy.keys.altered.length > 0) return 'an admission webhook altered its copy';
  if (!workload || !mayStartPods(watched)) return undefined;
  if (isUndone(watched, workload, inputs)) return 'its restart was undone';
  if (isEdited)
    return isWritten ? 'its copy was edited while its pods started' : 'its copy was replaced with other content';
  return verdict?.action === 'create' && watched.step === 'RollingOut' && workload.health.state === 'healthy'
    ? 'it turned healthy while its copy was gone'
    : undefined;
}

function whyUnhealthy(
  watched: WatchedWorkload,
  workload: Workload,
  rollout: Rollout,
  inputs: Inputs,
): string | undefined {
  const { state, detail, available, stuckPod } = workload.health;
  const seconds = inputs.intent.strategy.gate?.timeoutSeconds ?? 0;
  const isOverdue = (since: number): boolean => inputs.now >= since + seconds * 1000;
  switch (watched.step) {
    case 'AwaitingCopy':
    case 'AwaitingRestart': {
      const refusal = inputs.failures.get(watched.key);
      const isTooLate = refusal && isOverdue(Math.max(rollout.lastBatchAt ?? 0, rollout.startedAt));
      return isTooLate ? `it could not be restarted: ${refusal.message}` : undefined;
    }
    case 'RollingOut':
      if (state === 'failed') return detail;
      if (state !== 'rolling' || !isOverdue(watched.restartedAt)) return undefined;
      return `after ${seconds} s, ${detail}${stuckPod ? `; no pod is replaced while ${stuckPod} is unready, so delete that one` : ''}`;
    case 'RolledOut': {
      if (watched.unhealthySince === undefined) return undefined;
      const had = `it was rolled out, and then had ${available} of ${watched.replicas} pods available`;
      if (isOverdue(watched.unhealthySince)) return `${had} for ${seconds} s`;
      // Each recovery begins the bake time again, so one that keeps crashing would neither pass nor fail.
      const bakeMs = bakeMsOf(watched, inputs.intent.strategy.gate);
      const keepsCrashing = watched.bake && isOverdue(watched.restartedAt + bakeMs);
      return keepsCrashing ? `${had}, before it had stayed healthy for ${bakeMs / 1000} s` : undefined;
    }
  }
}

/** Each workload on trial is rolled out, and has stayed healthy. One that cannot be read neither passes nor fails. */
export const workloadsHealthy: Check = (rollout, inputs) => {
  if (!isOnTrial(rollout, inputs.intent)) return PASS;
  const canJudge = inputs.payload !== undefined && inputs.view.policy.workloadRestarts;
  const awaited = rollout.watched
    .filter((watched) => mustBeJudgedAgain(watched, rollout, inputs))
    .map(({ key }) => key);
  for (const watched of workloadsOnTrial(rollout)) {
    const found = canJudge && verdictOnCopyOf(watched, inputs) ? lookUp(watched, inputs) : undefined;
    const workload = found === 'missing' ? undefined : found;
    const rescue = whyNotOnRevision(watched, workload, inputs);
    // Whoever suspends a rollout to look into it does not want it to fail meanwhile. The time still counts afterwards.
    const unhealthy =
      workload && !inputs.intent.suspended ? whyUnhealthy(watched, workload, rollout, inputs) : undefined;
    const cause = rescue ? `${rescue}, so its pods may not run this revision` : unhealthy;
    if (cause !== undefined) return { result: 'fail', workload: watched.key, cause };
    const stuckPod = workload?.health.stuckPod;
    if (!workload || watched.step !== 'RolledOut' || watched.unhealthySince !== undefined)
      awaited.push(`${watched.key}${stuckPod ? ` (delete its pod ${stuckPod} if that stays unready)` : ''}`);
  }
  return awaited.length > 0 ? pending('AwaitingWorkloads', `waits for ${listSome(awaited)}`) : PASS;
};
