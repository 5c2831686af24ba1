// When the syncer would make each change, by its own rules for a rollout.

import { judgeAgainst } from '../../core/plan/target.ts';
import { type Change, type Explanation, isRemoval } from '../../core/plan/verdict.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import { readFooting } from '../../syncer/revisions/supply.ts';
import { intoBatches, waveName } from '../../syncer/rollout/batches.ts';
import type { Facts } from '../../syncer/rollout/facts.ts';
import { isAllowedBy } from '../../syncer/rollout/step.ts';
import { triage } from '../../syncer/rollout/triage.ts';
import type { Snapshot } from '../cluster/snapshot.ts';
import type { Survey } from '../cluster/survey.ts';

export interface Scheduled {
  change: Change;
  /** From 1. Unset for a change that waits for no batch. */
  batch?: number;
  wave?: string | undefined;
  /** What a write carries. */
  revision?: number;
}

export interface Schedule {
  /** Changes of the plan that are not here are held back. */
  due: Scheduled[];
  hindrance: Explanation | undefined;
}

/** The whole rollout at once, supposing that every write succeeds and every health gate passes. */
export async function schedule(
  snapshot: Snapshot,
  intent: Intent,
  rollout: Rollout | undefined,
  { plan, supply }: Survey,
): Promise<Schedule> {
  const { stable, hindrance } = (await readFooting(snapshot, intent, rollout, supply).catch(tolerate(403))) ?? {};
  const isPermitted = ({ change }: Scheduled): boolean => isAllowedBy(intent, change);
  if (!rollout) {
    const removals = plan.leftovers.filter(isRemoval).map((change) => ({ change }));
    return { due: removals.filter(isPermitted), hindrance };
  }

  const facts: Facts = {
    intent,
    namespaces: snapshot.namespaces,
    plan,
    againstStable: stable && judgeAgainst({ intent, view: snapshot, now: Date.now() }, stable, supply.inherited),
    supplied: supply.payload !== undefined,
    hindered: hindrance !== undefined,
    failures: new Map(),
    health: new Map(),
    now: Date.now(),
  };
  const { urgent, fallbacks, paced } = triage(rollout, facts);
  const { revision, stableRevision } = rollout;
  const due = [
    ...urgent.map((change) => ({ change, revision })),
    ...fallbacks.map((change) => ({ change, revision: stableRevision })),
    ...intoBatches(facts.hindered ? [] : paced, rollout, facts).flatMap(({ changes, wave }, index) =>
      changes.map((change) => ({ change, revision, batch: index + 1, wave: waveName(intent.strategy, wave) })),
    ),
  ];
  return { due: due.filter(isPermitted), hindrance };
}
