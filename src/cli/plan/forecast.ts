// What the syncer would do for one CR.
import {
  type Change,
  type Declaration,
  findingsOf,
  isRemoval,
  isUnproven,
  isWrite,
  type ObservedContent,
  outcomeOf,
  type Plan,
  type Report,
  type Rollout,
  readRollout,
} from '../../core/index.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { readContent, readPlan } from '../cluster/observe.ts';
import type { Snapshot } from '../cluster/snapshot.ts';
import { inNamespaceOrder } from '../status/targets.ts';
import { type PlannedChange, Rehearsal } from './rehearsal.ts';
import { isChange, type Step, stepForChange, stepForStandstill } from './step.ts';

export interface Forecast {
  source: string;
  revision: number | undefined;
  missingKeys: readonly string[];
  steps: Step[];
  changes: Change[];
  gaps: string[];
}

/** The stored state. Its fingerprint is keyed, so it is replaced by that of the content which the CR serves now. */
async function stateOf(live: Snapshot, { key, object }: Declaration): Promise<Rollout | undefined> {
  const stored = readRollout(object.status?.rollout, Date.now());
  const intent = live.resources.get(key)?.intent;
  if (!stored || !intent) return stored;
  const { observed, content } = await readContent(live, intent);
  return content.payload ? { ...stored, fingerprint: observed.fingerprint(content.payload.checksum) } : stored;
}

function lacksStable(state: Rollout, intent: Intent, { revisions }: ObservedContent, { targets }: Plan): boolean {
  const isHidden = isUnproven(state, intent) && revisions.get(state.stableRevision ?? 0) === 'hidden';
  return isHidden && targets.filter(isWrite).some(({ action, damaged }) => action === 'create' || damaged);
}

/** `plan` is from before the changes, and `report` says why the rest stand still after them. */
function stepsOf(plan: Plan, planned: readonly PlannedChange[], report: Omit<Report, 'content'>): Step[] {
  const findings = findingsOf({ ...report, plan });
  const found = new Map([...findings.targets, ...findings.leftovers].map((each) => [each.place.key, each]));
  const heldBack = report.blocker ?? { reason: 'PendingRemoval', message: 'it stays while the rollout stands still' };
  const steps = new Map<string, Step>();
  for (const verdict of [...plan.targets, ...plan.leftovers])
    steps.set(verdict.place.key, stepForStandstill(verdict, found.get(verdict.place.key) ?? heldBack));
  for (const each of planned) steps.set(each.change.place.key, stepForChange(each));
  const turnOf = (step: Step): number => step.batch ?? (isChange(step) ? 0 : Number.MAX_SAFE_INTEGER);
  return inNamespaceOrder([...steps.values()]).sort((a, b) => turnOf(a) - turnOf(b));
}

/** `live` is the cluster as it is, and `staged` as it would be with the input applied. It leaves the changes in `staged`. */
export async function forecast(
  live: Snapshot,
  staged: Snapshot,
  declaration: Declaration,
  intent: Intent,
): Promise<Forecast> {
  const leaving = declaration.object.metadata.deletionTimestamp !== undefined;
  const previous = live.resources.get(declaration.key)?.intent;
  const { observed, content, plan, gaps } = await readPlan(staged, intent, { previous, leaving });
  const state = await stateOf(live, declaration);

  let report: Omit<Report, 'content'> = { intent, plan, rollout: state, failures: new Map() };
  let planned: PlannedChange[] = [];
  if (leaving) {
    planned = plan.leftovers.filter(isRemoval).map((change) => ({ change, restarts: [] }));
    for (const { change } of planned) staged.see(change.place, outcomeOf(change, intent.owner, 0, 0));
  } else {
    if (state && lacksStable(state, intent, observed, plan))
      gaps.push('you may not get the stable revision, which new and damaged copies are given meanwhile');
    const visible = new Set([...plan.targets, ...plan.leftovers].map(({ place }) => place.key));
    const rehearsal = new Rehearsal(staged, intent, observed, ({ place }) => visible.has(place.key));
    report = await rehearsal.run(state);
    planned = [...rehearsal.changes.values()];
    if (rehearsal.unlisted.size > 0)
      gaps.push('you may not list the workloads in every target, so restarts are missing');
  }
  return {
    source: keyOf(intent.source),
    revision: report.rollout?.revision,
    missingKeys: content.payload?.missingKeys ?? [],
    steps: stepsOf(plan, planned, report),
    changes: planned.map(({ change }) => change),
    gaps,
  };
}
