import { waveOf } from '../rollout/batches.ts';
import { hasContent, type Inputs } from '../rollout/inputs.ts';
import { hasStableContent, isUnderWay, type Rollout } from '../rollout/state.ts';
import { type Check, PASS, paused } from './check.ts';

export function isApproved(wave: string, { revision, approvedWaves }: Rollout, { approval }: Inputs): boolean {
  return approvedWaves.includes(wave) || (approval?.revision === revision && approval.wave === wave);
}

/**
 * Is told the wave of the next batch. That waits for the approval of earlier waves too, and so does completion: a copy
 * there that is held or failing would otherwise get the revision later, as the stable one, with nobody's approval.
 */
export const wavesApproved: Check<number> = (rollout, inputs, next) => {
  const { intent, plan } = inputs;
  const unapproved = [...intent.strategy.waves.entries()].filter(
    ([index, { name, requireApproval }]) => index <= next && requireApproval && !isApproved(name, rollout, inputs),
  );
  if (unapproved.length === 0 || !isUnderWay(rollout) || hasStableContent(rollout)) return PASS;
  const behind = plan.targets.filter((verdict) => !verdict.place.unreachable && !hasContent(verdict, inputs));
  const unfinished = new Set([next, ...behind.map(({ place }) => waveOf(place.namespace, inputs))]);
  const awaitedWave = unapproved.find(([index]) => unfinished.has(index))?.[1].name;
  if (awaitedWave === undefined) return PASS;
  return { ...paused('AwaitingApproval', `waits for the approval of wave ${awaitedWave}`), awaitedWave };
};
