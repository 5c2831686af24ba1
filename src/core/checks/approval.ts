import { waveOf } from '../rollout/batches.ts';
import { hasContent, type Inputs } from '../rollout/inputs.ts';
import { isUnderWay, type Rollout, settlingOf, wasStable } from '../rollout/state.ts';
import { type Check, PASS, paused } from './check.ts';

/** The annotation holds one approval at a time, so those of a revision add up. Removing it withdraws them all. */
export function withApprovals(rollout: Rollout, { approval }: Inputs): Rollout {
  const { revision, approvedWaves } = rollout;
  const waves = approval?.revision === revision && !settlingOf(rollout) ? [...approvedWaves, approval.wave] : [];
  return waves.length + approvedWaves.length === 0 ? rollout : { ...rollout, approvedWaves: [...new Set(waves)] };
}

/**
 * Is told the wave of the next batch. That waits for the approval of earlier waves too, and so does completion: a copy
 * there that is held or failing would otherwise get the revision later, as the stable one, with nobody's approval.
 */
export const wavesApproved: Check<number> = (rollout, inputs, next) => {
  const { intent, plan } = inputs;
  const unapproved = [...intent.strategy.waves.entries()].filter(
    ([index, { name, requireApproval }]) => index <= next && requireApproval && !rollout.approvedWaves.includes(name),
  );
  if (unapproved.length === 0 || !isUnderWay(rollout) || wasStable(rollout, intent)) return PASS;
  const behind = plan.targets.filter((verdict) => !verdict.place.unreachable && !hasContent(verdict, inputs));
  const unfinished = new Set([next, ...behind.map(({ place }) => waveOf(place.namespace, inputs))]);
  const awaitedWave = unapproved.find(([index]) => unfinished.has(index))?.[1].name;
  if (awaitedWave === undefined) return PASS;
  return { ...paused('AwaitingApproval', `waits for the approval of wave ${awaitedWave}`), awaitedWave };
};
