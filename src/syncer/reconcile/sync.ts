// One pass over a live CR with a valid spec: read, plan, take the step that is due, and report.

import { plan as makePlan } from '../../core/plan/plan.ts';
import { judgeAgainst } from '../../core/plan/target.ts';
import { isRemoval, isUnread, isWrite, type Plan } from '../../core/plan/verdict.ts';
import type { ClusterView, PlanInputs } from '../../core/plan/view.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { NEVER } from '../../shared/time.ts';
import { begin } from '../rollout/begin.ts';
import type { Facts } from '../rollout/facts.ts';
import { hasFailed } from '../rollout/standing.ts';
import { hasWork, isAllowedBy, nextStep, type Step } from '../rollout/step.ts';
import type { Context } from './context.ts';
import { Execution } from './execution.ts';
import { HISTORY_MISHAPS, provide, prune, supplyFor } from './provisions.ts';
import type { ResourceRecord } from './record.ts';
import { Restarter } from './restarter.ts';
import { type Survey, survey } from './survey.ts';

function revisionKeys({ history }: Context, intent: Intent, rollout: Rollout | undefined): string[] {
  const revisions = intent.historyLimit > 0 ? [rollout?.revision, rollout?.stableRevision, intent.pinnedRevision] : [];
  return revisions.flatMap((revision) =>
    revision === undefined ? [] : keyOf(history.addressOf(intent.owner, revision)),
  );
}

/** Forgets the failures of whatever no longer needs doing. */
function forgetSettled({ failures }: Context, intent: Intent, plan: Plan, rollout: Rollout | undefined): void {
  if (failures.all.size === 0) return;
  // After a failed gate, a copy that has the revision may still be waiting for the stable one.
  const targets =
    rollout && hasFailed(rollout) ? plan.targets : plan.targets.filter((each) => isWrite(each) || isUnread(each));
  // A removal that `suspend` holds back is not retried, so its last error would be reported for ever.
  const leftovers = plan.leftovers.filter((each) => !isRemoval(each) || isAllowedBy(intent, each));
  const open = new Set([...targets, ...leftovers].map(({ place }) => place.key));
  for (const key of [
    ...Object.keys(HISTORY_MISHAPS),
    keyOf(intent.source),
    ...(rollout?.restarts ?? []).map(({ workload }) => workload),
  ])
    open.add(key);
  failures.keepOnly((key) => open.has(key));
}

function firstHoldEnd({ targets }: Plan): number {
  return targets.reduce((first, each) => Math.min(first, (each.action === 'hold' && each.until) || first), NEVER);
}

/** Returns when the next pass is due, if nothing changes before then. */
export async function sync(context: Context, record: ResourceRecord, intent: Intent): Promise<number> {
  const { caches, failures, events, clock } = context;
  const { key } = record.declaration;
  const { interests } = caches;
  const startedAt = clock();
  const inputs = (view: ClusterView): PlanInputs => ({ intent, view, now: clock() });
  const restarter = new Restarter(context, intent, (notice) => events.post(record.declaration, notice));

  interests.add(key, revisionKeys(context, intent, record.status.rollout));
  const supply = await supplyFor(context, record, intent);
  const fingerprint = supply.payload && context.fingerprint(intent.owner, supply.payload.checksum);
  if (fingerprint) failures.expediteOnChange('content', fingerprint);
  const begun = begin(record.status.rollout, intent, fingerprint, startedAt);
  interests.add(key, revisionKeys(context, intent, begun));
  const { stable, hindrance, mishap, ...provided } = await provide(context, intent, begun, supply);

  const look = async (): Promise<Survey> => {
    const surveyed = await survey(context, key, (view) => makePlan(inputs(view), supply));
    const wanted = surveyed.plan.targets.map(({ place }) => place.key);
    interests.replace(key, new Set([...wanted, ...revisionKeys(context, intent, begun)]));
    return surveyed;
  };
  const decide = (rollout: Rollout | undefined, { plan, view }: Survey, health: Facts['health']): Step =>
    nextStep(rollout, {
      intent,
      namespaces: view.namespaces,
      plan,
      againstStable: stable && judgeAgainst(inputs(view), stable, supply.inherited),
      supplied: supply.payload !== undefined,
      hindered: hindrance !== undefined,
      failures: failures.all,
      health,
      now: clock(),
    });
  const evidence = { intent, supply, hindrance, mishap, failures: failures.all };

  let seen = await look();
  const resumed = provided.rollout && (await restarter.restartListed(provided.rollout, seen));
  let step = decide(resumed, seen, resumed ? await restarter.readHealth(resumed, seen.plan) : new Map());
  if (hasWork(step)) {
    const execution = new Execution(context, record, intent, restarter);
    const executed = await execution.run(step, (rollout) => record.announce({ ...evidence, plan: seen.plan, rollout }));
    seen = await look();
    step = decide(executed && (await restarter.restartListed(executed, seen)), seen, new Map());
  }

  const { plan } = seen;
  const { rollout, mishap: unpruned } = await prune(context, record, intent, step.rollout);
  forgetSettled(context, intent, plan, rollout);
  await record.report({ ...evidence, plan, rollout, mishap: mishap ?? unpruned });
  if (hasWork(step) || seen.isOvertaken()) return clock();
  return Math.min(step.wakeAt, failures.nextRetryAfter(startedAt), firstHoldEnd(plan));
}
