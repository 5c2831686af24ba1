// Which batch is next, and when.

import { type Change, isUnread, isWrite } from '../../core/plan/verdict.ts';
import type { Strategy } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { NEVER } from '../../shared/time.ts';
import { type Batch, intoBatches, waveOf } from './batches.ts';
import type { Facts } from './facts.ts';
import { hasLostSight } from './gate.ts';
import { isOnTrial } from './standing.ts';

export interface Pace {
  /** Due now, one after the other. There is more than one only if nothing comes between batches. */
  batches: Batch[];
  /** When the next is due, if none is now. */
  dueAt: number;
  isBetweenWaves: boolean;
}

/** Whether nothing comes between batches, so that there is no pace to record before each. */
export function runsFreely({ intervalSeconds, waves, restartWorkloads }: Strategy): boolean {
  return intervalSeconds === 0 && waves.length === 0 && !restartWorkloads;
}

/** Under a gate, a wave in which every write has failed has proven nothing, and the later ones wait for it. */
function lastOpenWave(rollout: Rollout, facts: Facts): number {
  if (facts.intent.strategy.waves.length === 0 || !isOnTrial(rollout, facts)) return NEVER;
  const [served, waiting] = [new Set<number>(), new Set<number>()];
  for (const verdict of facts.plan.targets) {
    if (verdict.action === 'none') served.add(waveOf(facts, verdict.place.namespace));
    if (isWrite(verdict) || isUnread(verdict)) waiting.add(waveOf(facts, verdict.place.namespace));
  }
  return Math.min(...[...waiting].filter((wave) => !served.has(wave)));
}

function after(from: string | undefined, seconds: number): number {
  return from === undefined ? 0 : Date.parse(from) + seconds * 1000;
}

export function pace(changes: readonly Change[], rollout: Rollout, facts: Facts): Pace {
  const { strategy } = facts.intent;
  const lastOpen = lastOpenWave(rollout, facts);
  const inOrder = intoBatches(changes, rollout, facts).filter(({ wave }) => wave <= lastOpen);

  const finished = strategy.waves.findIndex(({ name }) => name === rollout.wave);
  const pauseEnd = after(rollout.progress.pauseFrom, strategy.waves[finished]?.pauseSeconds ?? 0);
  const isBetweenWaves = finished >= 0 && pauseEnd > facts.now && (inOrder[0]?.wave ?? 0) > finished;
  // During a pause, what failed before it is still retried.
  const open = isBetweenWaves ? inOrder.filter(({ wave }) => wave <= finished) : inOrder;
  const intervalEnd = after(rollout.progress.paceFrom, strategy.intervalSeconds);

  if (open.length === 0 || hasLostSight(rollout, facts))
    return { batches: [], dueAt: isBetweenWaves ? pauseEnd : NEVER, isBetweenWaves };
  if (intervalEnd > facts.now) return { batches: [], dueAt: intervalEnd, isBetweenWaves };
  return { batches: runsFreely(strategy) ? open : open.slice(0, 1), dueAt: NEVER, isBetweenWaves };
}
