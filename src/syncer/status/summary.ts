import type { Plan } from '../../core/plan/verdict.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Condition, Rollout, Status, SyncedTarget } from '../../shared/api/status.ts';
import { timestamp } from '../../shared/time.ts';
import type { Declaration } from '../cache/custom-resources.ts';
import { type Evidence, judgeConditions } from './conditions.ts';
import { type Finding, findingsOf, inListingOrder } from './findings.ts';

const MOST_LISTED = 50;

function namedTargets(plan: Plan, findings: readonly Finding[]): SyncedTarget[] {
  const byKey = new Map(findings.map((finding) => [finding.place.key, finding]));
  return plan.targets
    .filter(({ place }) => place.named)
    .map(({ place: { key, namespace, name } }) => {
      const finding = byKey.get(key);
      return { namespace, name, synced: !finding, error: finding && `${finding.reason}: ${finding.message}` };
    });
}

function orNothing<Item>(items: Item[] | undefined): Item[] | undefined {
  return items?.length ? items : undefined;
}

function tidied(rollout: Rollout): Rollout {
  return { ...rollout, history: orNothing(rollout.history), restarts: orNothing(rollout.restarts) };
}

/** The whole status. Given the same evidence and no write, it equals the stored one, so nothing is written. */
export function summarize(
  { kind, object }: Declaration,
  evidence: Evidence,
  wroteAt: number | undefined,
  now: number,
): Status {
  const { intent, supply, plan, rollout } = evidence;
  const { generation } = object.metadata;
  const previous = object.status ?? {};
  const findings = findingsOf(plan, evidence);
  const [targets, leftovers] = [inListingOrder(findings.targets), inListingOrder(findings.leftovers)];
  const listed = inListingOrder([...targets.slice(0, MOST_LISTED), ...leftovers]).slice(0, MOST_LISTED);

  const conditions = judgeConditions(evidence, targets, leftovers).map((judgement): Condition => {
    const unchanged = previous.conditions?.find(
      ({ type, status }) => type === judgement.type && status === judgement.status,
    );
    return {
      ...judgement,
      observedGeneration: generation,
      lastTransitionTime: unchanged?.lastTransitionTime ?? timestamp(now),
    };
  });
  const syncedCount = plan.targets.length - targets.length;
  const firstSync = syncedCount > 0 ? timestamp(now) : undefined;
  return {
    observedGeneration: generation,
    source: intent && keyOf(intent.source),
    observedSourceVersion: supply.version,
    targetCount: plan.targets.length,
    syncedCount,
    outOfSyncCount: targets.length + leftovers.length,
    outOfSync: orNothing(
      listed.map(({ place: { namespace, name }, reason, message }) => ({ namespace, name, reason, message })),
    ),
    syncedTargets: kind.listsTargets ? orNothing(namedTargets(plan, targets)) : undefined,
    lastSyncTime: wroteAt === undefined ? (previous.lastSyncTime ?? firstSync) : timestamp(wroteAt),
    rollout: rollout && tidied(rollout),
    conditions,
  };
}
