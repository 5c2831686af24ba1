// Notes when a workload on trial is rolled out, turns unhealthy or recovers, and how far its bake time has come.
import { beginBake, goOnBaking } from '../checks/bake.ts';
import type { Workload } from '../workloads/workload.ts';
import { hasContent, type Inputs, isAltered, verdictOnCopyOf } from './inputs.ts';
import { isUndone } from './restarts.ts';
import type { Rollout, WatchedWorkload } from './state.ts';

/** Once rolled out, a workload need only keep what it had then, so that an autoscaler fails nothing. */
export function withHealthSeen(
  watched: WatchedWorkload,
  workload: Workload,
  rollout: Rollout,
  inputs: Inputs,
): WatchedWorkload {
  const { state, available, wanted } = workload.health;
  const verdict = verdictOnCopyOf(watched, inputs);
  const isIntact = hasContent(verdict, inputs) && !isAltered(verdict, inputs);
  if (watched.step === 'RolledOut') {
    const isHealthy = available >= Math.min(watched.replicas, wanted);
    const seen = { ...watched, unhealthySince: isHealthy ? undefined : (watched.unhealthySince ?? inputs.now) };
    if (!watched.bake) return seen;
    // A workload that reloads runs whatever its copy holds, so time on other content does not count.
    const isInterrupted = watched.unhealthySince !== undefined || (watched.reloads && !isIntact);
    if (isInterrupted && isHealthy) return { ...seen, bake: beginBake(watched, rollout, inputs) };
    return isHealthy ? { ...seen, bake: goOnBaking(watched, watched.bake, inputs) } : seen;
  }
  if (watched.step !== 'RollingOut' || state !== 'healthy' || isUndone(watched, workload, inputs) || !isIntact)
    return watched;
  return {
    ...watched,
    step: 'RolledOut',
    replicas: available,
    unhealthySince: undefined,
    bake: beginBake(watched, rollout, inputs),
  };
}
