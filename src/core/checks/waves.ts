// What must be over in the earlier waves before a batch of a later one. Each check is told the wave of that batch.

import { isUnread, isWrite } from '../plan/verdict.ts';
import { waveName, waveNamed, waveOf } from '../rollout/batches.ts';
import { hasContent, type Inputs, mayRestartIn } from '../rollout/inputs.ts';
import { hasStableContent, isOnTrial, workloadsOnTrial } from '../rollout/state.ts';
import { type Check, PASS, paused, pending } from './check.ts';

export function wavesWithContent(inputs: Inputs): Set<number> {
  const copies = inputs.plan.targets.filter((verdict) => hasContent(verdict, inputs));
  return new Set(copies.map(({ place }) => waveOf(place.namespace, inputs)));
}

/** A wave between the latest batch and this one has had no batch of its own, if its copies had the content already. */
export const pauseOver: Check<number> = ({ wave, pauseFrom }, inputs, next) => {
  const { strategy } = inputs.intent;
  const latest = waveNamed(strategy, wave);
  if (pauseFrom === undefined || latest >= next) return PASS;
  const served = next > latest + 1 ? wavesWithContent(inputs) : undefined;
  const pauses = strategy.waves.map(({ pauseSeconds = 0 }, index) =>
    index === latest || (index > latest && index < next && served?.has(index)) ? pauseSeconds : 0,
  );
  const longest = Math.max(...pauses);
  const end = pauseFrom + longest * 1000;
  if (end <= inputs.now) return PASS;
  return paused('PausedBetweenWaves', `pauses after wave ${waveName(strategy, pauses.indexOf(longest))}`, end);
};

/** With no wave left to wait for it, a pause still serves to watch workloads before their revision is called stable. */
export const lastPauseOver: Check = (rollout, inputs) => {
  const isWatching =
    isOnTrial(rollout, inputs.intent) && !hasStableContent(rollout) && workloadsOnTrial(rollout).length > 0;
  return isWatching ? pauseOver(rollout, inputs, inputs.intent.strategy.waves.length) : PASS;
};

/** Under a gate, a wave in which every write has failed has proven nothing, and the later ones wait for it. */
export const earlierWavesTried: Check<number> = (rollout, inputs, next) => {
  if (next === 0 || !isOnTrial(rollout, inputs.intent)) return PASS;
  const served = wavesWithContent(inputs);
  const untried = inputs.plan.targets
    .filter((verdict) => (isWrite(verdict) || isUnread(verdict)) && mayRestartIn(verdict.place.namespace, inputs))
    .map(({ place }) => waveOf(place.namespace, inputs))
    .find((wave) => wave < next && !served.has(wave));
  if (untried === undefined) return PASS;
  return pending(
    'PendingRollout',
    `waits for a copy in wave ${waveName(inputs.intent.strategy, untried)} to be written`,
  );
};
