import { counted } from '../../shared/api/names.ts';
import { hasContent, type Inputs, verdictBeside } from '../rollout/inputs.ts';
import { lookUp } from '../rollout/restarts.ts';
import { isOnTrial, isPassing, type Rollout, type WatchedWorkload, workloadsOnTrial } from '../rollout/state.ts';
import { isAltered, isUndone, mustRejoin } from '../rollout/watched.ts';
import type { Workload } from '../workloads/workload.ts';
import { type Check, PASS, pending } from './check.ts';

/** A workload that somebody has rescued may be healthy, but not on this revision. */
function whyRescued(watched: WatchedWorkload, workload: Workload | undefined, inputs: Inputs): string | undefined {
  const verdict = verdictBeside(watched, inputs);
  const isEdited = hasContent(verdict, inputs) && isAltered(verdict, inputs);
  if (isEdited && verdict?.action === 'hold') return 'its copy was held and edited';
  if (!workload || watched.replicas !== undefined || watched.restartedAt === undefined) return undefined;
  if (isUndone(watched, workload, inputs)) return 'its restart was undone';
  return isEdited && workload.health.state === 'healthy' ? 'it turned healthy while its copy was edited' : undefined;
}

function whyUnhealthy(
  watched: WatchedWorkload,
  workload: Workload,
  rollout: Rollout,
  inputs: Inputs,
): string | undefined {
  const { restartedAt, replicas, unhealthySince } = watched;
  const { state, detail, available, stuckPod } = workload.health;
  const seconds = inputs.intent.strategy.gate?.timeoutSeconds ?? 0;
  const isOverdue = (since: number): boolean => inputs.now >= since + seconds * 1000;
  if (restartedAt === undefined) {
    const refusal = inputs.failures.get(watched.key);
    const isTooLate = refusal && isOverdue(Math.max(rollout.lastBatchAt ?? 0, rollout.startedAt));
    return isTooLate ? `it could not be restarted: ${refusal.message}` : undefined;
  }
  if (replicas !== undefined) {
    if (unhealthySince === undefined || !isOverdue(unhealthySince)) return undefined;
    return `it was rolled out, and then had ${available} of ${replicas} pods available for ${seconds} s`;
  }
  if (state === 'failed') return detail;
  if (state !== 'rolling' || !isOverdue(restartedAt)) return undefined;
  return `after ${seconds} s, ${detail}${stuckPod ? `, and its pod ${stuckPod} blocks the update until it is deleted` : ''}`;
}

/** Each workload on trial is rolled out, and has stayed healthy. One that cannot be read neither passes nor fails. */
export const workloadsHealthy: Check = (rollout, inputs) => {
  if (!isOnTrial(rollout, inputs.intent)) return PASS;
  const canJudge = inputs.payload !== undefined && inputs.view.policy.workloadRestarts;
  let awaited = rollout.watched.filter((watched) => mustRejoin(watched, rollout, inputs)).length;
  for (const watched of workloadsOnTrial(rollout)) {
    const found = canJudge && verdictBeside(watched, inputs) ? lookUp(watched, inputs) : undefined;
    const workload = found === 'missing' ? undefined : found;
    const rescue = whyRescued(watched, workload, inputs);
    // As with a paused Deployment, no deadline runs out while somebody has suspended the rollout to look into it.
    const illness = workload && !inputs.intent.suspended ? whyUnhealthy(watched, workload, rollout, inputs) : undefined;
    const cause = rescue ? `${rescue}, so its pods may not run this revision` : illness;
    if (cause !== undefined) return { result: 'fail', workload: watched.key, cause };
    if (!workload || !isPassing(watched)) awaited++;
  }
  return awaited > 0 ? pending('AwaitingWorkloads', `waits for ${counted(awaited, 'restarted workload')}`) : PASS;
};
