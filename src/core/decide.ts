// The one decision. The syncer, `propagator plan` and the simulation in the tests all come through here.

import type { Intent } from '../shared/api/intent.ts';
import { NEVER } from '../shared/time.ts';
import {
  type Actions,
  deliveriesOf,
  dueNow,
  dueUpdates,
  hasActions,
  isAllowed,
  NO_ACTIONS,
  touchesTargets,
} from './actions.ts';
import { FAILURE_KEY, isDue, openFailures } from './failures.ts';
import { metadataUpdates } from './metadata-updates.ts';
import { MetricLookup, type MetricQuery } from './metrics.ts';
import type { Observed } from './observed.ts';
import { plan as planTargets } from './plan/plan.ts';
import type { SourceContent } from './plan/source.ts';
import { judgeAgainst } from './plan/target.ts';
import { type Explanation, isRemoval, isUnread, isWrite, type Place, type Plan, type Verdict } from './plan/verdict.ts';
import { advance } from './rollout/advance.ts';
import { isPaced } from './rollout/batches.ts';
import { begin } from './rollout/begin.ts';
import { blockerOf, judgeContent } from './rollout/blockers.ts';
import { restartWarning } from './rollout/consent.ts';
import { keyIdOf, revisionsToRead, wantedContent, withCurrentKey } from './rollout/content.ts';
import { CANNOT_GO_FIRST } from './rollout/held-back.ts';
import { prune, revisionsToStore, withRevisionInHistory } from './rollout/history.ts';
import type { Inputs } from './rollout/inputs.ts';
import { owedRestarts } from './rollout/restarts.ts';
import { retentionOf } from './rollout/retained.ts';
import { sortChanges } from './rollout/revision-for.ts';
import { replacesRevoked, withRevocation } from './rollout/revocation.ts';
import { stableRevisionOf, withStableRecognised } from './rollout/stable.ts';
import { type Rollout, settlingOf, wasStable } from './rollout/state.ts';
import type { Vanished } from './rollout/watched.ts';
import type { Report } from './status/report.ts';
import { pullSecretWarning, restartNeededWarning, stuckPodWarning, warningOf } from './status/warnings.ts';
import { nextDeadline, nextPoll, nextRollback } from './wake.ts';
import { WorkloadLookup, type WorkloadReads } from './workloads/lookup.ts';

export interface Decision {
  actions: Actions;
  /** Unset until there has been content to serve. */
  nextState: Rollout | undefined;
  /** Whether the state must be in the status before the actions. A crash could otherwise skip a wait or the gate. */
  storeFirst: boolean;
  /** When to decide again, if nothing changes before then. */
  wakeAt: number;
  /** What the status is made from. It describes the cluster as observed, before the actions. */
  report: Report;
  vanished: Vanished[];
  /** The workloads that it would have liked to see. It has done nothing that depends on them. */
  unread: WorkloadReads;
  /** The metrics that it judges, by `metricKey`, and those of them to ask for now. A later decision sees the answers. */
  metrics: { asked: ReadonlySet<string>; due: ReadonlyMap<string, MetricQuery> };
}

function inputsFor(
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  content: SourceContent,
  plan: Plan,
  invalidContent: Explanation | undefined,
  now: number,
): Inputs {
  const { view, failures, done } = observed;
  const { payload } = content;
  const stable = payload ? stableRevisionOf(rollout, intent, observed, payload, plan) : { canRollBack: false };
  const { former } = stable;
  const againstStable = stable.payload && judgeAgainst({ intent, view, now }, stable.payload, content);
  const isStored = !content.payload || !revisionsToStore(rollout, intent, observed, content).includes(rollout.revision);
  let verdicts: Map<string, Verdict> | undefined;
  return {
    intent,
    view,
    now,
    payload,
    plan,
    verdictAt(key) {
      verdicts ??= new Map(
        plan.targets.filter(({ place }) => !place.unreachable).map((each) => [each.place.key, each]),
      );
      return verdicts.get(key);
    },
    againstStable: againstStable && ((target) => (!former || former.wasAt(target) ? againstStable(target) : undefined)),
    keepingRollback: (write) => former?.withProof(write) ?? write,
    canRollBack: stable.canRollBack,
    isStored,
    blocker: payload && blockerOf(rollout, intent, observed, { content, stable, isStored }),
    invalidContent,
    approval: observed.steering.approval,
    workloads: new WorkloadLookup(observed.workloads, failures, now),
    metrics: new MetricLookup(observed.samples, now),
    failures,
    done,
  };
}

function unsettledPlaces({ targets, leftovers }: Plan, intent: Intent): Place[] {
  // A removal that `suspend` holds back is not retried, so its last error would be reported for ever.
  const removals = leftovers.filter((each) => !isRemoval(each) || isAllowed(each, { intent }));
  return [...targets.filter((each) => isWrite(each) || isUnread(each)), ...removals].map(({ place }) => place);
}

/** Before there has been any content there is no rollout, and nothing to do but clean up. */
function withoutRollout(intent: Intent, observed: Observed, content: SourceContent, plan: Plan, now: number): Decision {
  const failures = openFailures(observed.failures, unsettledPlaces(plan, intent), readKeys(intent, observed), now);
  const changes = dueNow(plan.leftovers.filter(isRemoval), { intent, failures, now });
  return {
    actions: { ...NO_ACTIONS, deliveries: changes.length > 0 ? [{ kind: 'current', revision: 0, changes }] : [] },
    nextState: undefined,
    storeFirst: false,
    wakeAt: changes.length > 0 ? now : nextDeadline(plan, failures, undefined, now),
    report: { intent, content, plan, rollout: undefined, failures },
    vanished: [],
    unread: { namespaces: new Set(), workloads: new Map() },
    metrics: { asked: new Set(), due: new Map() },
  };
}

function readKeys(intent: Intent, { sources, steering }: Observed, rollout?: Rollout): string[] {
  return [
    ...sources.documents.keys(),
    ...intent.sources.map(({ as }) => FAILURE_KEY.listSource(as)),
    ...(sources.retained ? [FAILURE_KEY.readRetained] : []),
    ...revisionsToRead(intent, rollout, steering).map(FAILURE_KEY.readRevision),
  ];
}

/** Pure: it asks for nothing, awaits nothing and reads no clock. After any action, the caller observes and decides anew. */
export function decide(intent: Intent, observed: Observed, stored: Rollout | undefined, now: number): Decision {
  const asked = wantedContent(intent, observed, stored, now);
  const rekeyed = stored && withCurrentKey(stored, observed, asked.payload);
  const state = rekeyed && withRevocation(rekeyed, intent, observed, asked, now);
  const content = state === rekeyed ? asked : wantedContent(intent, observed, state, now);
  const { payload } = content;
  const fingerprint = payload && observed.fingerprint(payload.checksum);
  const hashes = observed.view.cache.hashesOf(intent);
  const hasSameReach = rekeyed?.reachHash === hashes.reachHash && !rekeyed.isDropping;
  const planInputs = {
    intent,
    view: observed.view,
    now,
    hasSameReach,
    replacesRevoked: replacesRevoked(state, fingerprint),
  };
  const plan = planTargets(planInputs, content);
  const begun = begin(state, intent, hashes, fingerprint, now, observed.steering);
  if (!begun) return withoutRollout(intent, observed, content, plan, now);
  // A rollout completes without the removals that keep failing, and those must not pass for unselected ones later.
  const hasLeftovers = plan.leftovers.some(({ action }) => action !== 'linger');
  const noted = { ...begun, isDropping: intent.onUnselected !== undefined && !hasSameReach && hasLeftovers };
  const known = payload
    ? withStableRecognised({ ...noted, keyId: keyIdOf(observed) }, plan, { intent, view: observed.view, payload })
    : noted;
  const validity = judgeContent(intent, observed, payload, now);

  const inputs = inputsFor(known, intent, observed, content, plan, validity.invalid, now);
  const step = advance(known, inputs);
  // What may yet change, or can never go out, would only push good revisions out of the history.
  const isWorthStoring = !settlingOf(step.rollout) && (!validity.invalid || wasStable(known, intent));
  const toStore =
    isWorthStoring && content.payload ? { payload: content.payload, provenance: content.provenance } : undefined;
  const listed = toStore ? withRevisionInHistory(step.rollout, intent, observed, now) : step.rollout;
  const retention = retentionOf(listed, intent, observed, content, now);
  const [rollout, deletions] = prune(retention.rollout, intent, observed);
  const changes = sortChanges(rollout, inputs, step.wait?.pauses === true || inputs.blocker !== undefined);
  const deliveries = deliveriesOf(step, changes, inputs);
  const owed = owedRestarts(rollout, inputs);
  const updates = metadataUpdates(inputs, new Set(owed.finished.map(({ key }) => key)));
  const stores = toStore
    ? revisionsToStore(rollout, intent, observed, toStore).map((revision) => ({ revision, ...toStore }))
    : [];
  const actions: Actions = {
    storeRevisions: isDue(observed.failures.get(FAILURE_KEY.storeRevision), now) ? stores : [],
    retain: isDue(observed.failures.get(FAILURE_KEY.storeRetained), now) ? retention.toStore : undefined,
    deliveries,
    restarts: owed.restarts.filter(({ workload }) => isDue(observed.failures.get(workload.key), now)),
    metadataUpdates: dueUpdates(updates, deliveries, inputs),
    deleteRevisions: isDue(observed.failures.get(FAILURE_KEY.deleteRevision), now) ? deletions : [],
  };

  const { workloads } = inputs;
  const blocker =
    validity.invalid ??
    inputs.blocker ??
    (step.wait && CANNOT_GO_FIRST.includes(step.wait.reason) ? step.wait : undefined);
  // Before the list of what is unread is taken, since these look at workloads too.
  const [stuckPod, refusal] = [stuckPodWarning(rollout, inputs), restartWarning(inputs)];
  const failures = openFailures(
    observed.failures,
    observed.failures.size > 0 ? [...unsettledPlaces(plan, intent), ...changes.stable.map(({ place }) => place)] : [],
    [
      ...readKeys(intent, observed, rollout),
      ...(retention.toStore ? [FAILURE_KEY.storeRetained] : []),
      ...(stores.length > 0 ? [FAILURE_KEY.storeRevision] : []),
      ...(deletions.length > 0 ? [FAILURE_KEY.deleteRevision] : []),
      ...owed.restarts.map(({ workload }) => workload.key),
      ...updates.map(({ place }) => FAILURE_KEY.updateMetadata(place.key)),
      ...workloads.asked,
    ],
    now,
  );
  const { unread } = workloads;
  const isUnfinished = hasActions(actions) || unread.namespaces.size + unread.workloads.size > 0;
  const warning =
    warningOf(rollout, owed.restarts, updates, failures) ??
    refusal ??
    restartNeededWarning(rollout) ??
    pullSecretWarning(intent, payload);
  return {
    actions,
    nextState: rollout,
    // The state that is stored now may need, for a rollback, the revision that the next one lets go.
    storeFirst:
      state !== rekeyed ||
      (isPaced(intent.strategy) && (touchesTargets(actions) || actions.deleteRevisions.length > 0)),
    wakeAt: isUnfinished
      ? now
      : Math.min(
          nextPoll(rollout, step.wait, inputs),
          nextRollback(rollout, inputs),
          nextDeadline(plan, failures, step.wait, now),
          step.wakeAt ?? NEVER,
          validity.until ?? NEVER,
          retention.wakeAt,
        ),
    report: { intent, content, plan, rollout, failures, wait: step.wait, blocker, warning, stuckPod },
    vanished: step.vanished,
    unread,
    metrics: inputs.metrics,
  };
}

/** The workloads that `decide` would miss, if any, and the revision that it needs them for. */
export function workloadsToRead(
  ...inputs: Parameters<typeof decide>
): { reads: WorkloadReads; revision?: number } | undefined {
  const { unread, nextState } = decide(...inputs);
  return unread.namespaces.size + unread.workloads.size > 0
    ? { reads: unread, revision: nextState?.revision }
    : undefined;
}
