// A workload that is rolled out must stay healthy for the bake time, and its namespace's metrics within their bounds.
import type { HealthGate } from '../../shared/api/intent.ts';
import { listSome } from '../../shared/api/names.ts';
import { type Judged, judgeMetrics } from '../metrics.ts';
import { type Inputs, namespaceOfWatched } from '../rollout/inputs.ts';
import {
  isOnTrial,
  type RolledOut,
  type Rollout,
  type WatchedWorkload,
  wasStable,
  workloadsOnTrial,
} from '../rollout/state.ts';
import { type Check, PASS, paused, pending } from './check.ts';

/** The kubelet takes up to about 90 s to update a volume. */
const RELOAD_SECONDS = 120;
const METRICS_SECONDS = 60;

type Bake = NonNullable<RolledOut['bake']>;

export function bakeMsOf({ reloads }: Pick<WatchedWorkload, 'reloads'>, gate: HealthGate | undefined): number {
  return (gate?.bakeSeconds ?? (reloads ? RELOAD_SECONDS : gate?.metrics?.length ? METRICS_SECONDS : 0)) * 1000;
}

/** For a workload that is healthy now. Content that has been stable has had its time. */
export function beginBake(
  watched: Pick<WatchedWorkload, 'reloads'>,
  rollout: Rollout,
  { intent, now }: Inputs,
): Bake | undefined {
  return !wasStable(rollout, intent) && bakeMsOf(watched, intent.strategy.gate) > 0 ? { from: now } : undefined;
}

function metricsOf(watched: WatchedWorkload & RolledOut, { from }: Bake, inputs: Inputs): Judged {
  const { gate } = inputs.intent.strategy;
  const period = { from: watched.restartedAt, until: from + bakeMsOf(watched, gate) };
  return judgeMetrics(gate?.metrics ?? [], namespaceOfWatched(watched), period, inputs.metrics);
}

/** For a workload that has stayed healthy since the last pass. Time without data does not count. Unset once it is over. */
export function goOnBaking(watched: WatchedWorkload & RolledOut, bake: Bake, inputs: Inputs): Bake | undefined {
  const { from, noDataSince } = bake;
  const judged = metricsOf(watched, bake, inputs);
  if (judged.verdict === 'no data') return { from, noDataSince: noDataSince ?? Math.max(from, judged.askedAt) };
  if (judged.verdict !== 'within bounds') return bake;
  if (noDataSince !== undefined) return { from: from + (inputs.now - noDataSince) };
  const end = from + bakeMsOf(watched, inputs.intent.strategy.gate);
  return inputs.now >= end && judged.askedAt >= end ? undefined : bake;
}

export const baked: Check = (rollout, inputs) => {
  const { intent, now } = inputs;
  const { gate } = intent.strategy;
  if (!gate || !isOnTrial(rollout, intent)) return PASS;
  const baking: string[] = [];
  let [end, lack] = [0, ''];
  for (const watched of workloadsOnTrial(rollout)) {
    if (watched.step !== 'RolledOut' || !watched.bake) continue;
    baking.push(watched.key);
    end = Math.max(end, watched.bake.from + bakeMsOf(watched, gate));
    const judged = metricsOf(watched, watched.bake, inputs);
    if (judged.verdict !== 'out of bounds' && judged.verdict !== 'no data') continue;
    const { metric, detail, askedAt } = judged;
    const isOverdue = askedAt >= (watched.bake.noDataSince ?? now) + gate.timeoutSeconds * 1000;
    const failure = { result: 'fail', workload: watched.key, metric } as const;
    if (judged.verdict === 'out of bounds') return { ...failure, cause: `the metric ${metric} ${detail}` };
    // As for a workload's health, nothing fails by the timeout under `suspend`.
    if (isOverdue && !intent.suspended)
      return { ...failure, cause: `for ${gate.timeoutSeconds} s, the metric ${metric} ${detail}` };
    lack ||= `waits for the metric ${metric} in ${namespaceOfWatched(watched)}, which ${detail}`;
  }
  if (baking.length === 0) return PASS;
  if (lack) return pending('AwaitingMetrics', lack);
  // Past its end, only the metrics' last answer is missing.
  return paused('Baking', `watches ${listSome(baking)}`, end > now ? end : undefined);
};
