// Which revision each target should have now, and so which changes go at once and which wait for a batch.

import { isCopy } from '../../shared/api/markers.ts';
import { revisionOn } from '../plan/observed.ts';
import {
  type Change,
  isFirstDelivery,
  isRemoval,
  isWrite,
  type Removal,
  type Verdict,
  type Write,
} from '../plan/verdict.ts';
import { positionOf } from './batches.ts';
import { copyIn, hasContent, type Inputs, verdictOnCopyOf } from './inputs.ts';
import { rollbackTimes } from './replaced.ts';
import { hasRevokedRevision } from './revocation.ts';
import {
  gateFailureOf,
  hasStableContent,
  isUnderWay,
  isUnproven,
  type Rollout,
  settlingOf,
  workloadsAwaitingCopy,
  workloadsOnTrial,
} from './state.ts';

/** `batch` is the rollout's revision too, when its turn comes. Undefined leaves the target as it is. */
type Choice = 'current' | 'stable' | 'batch' | undefined;

/** A copy that is damaged, or absent although it is not a first delivery that awaits its turn. */
function cannotWait(write: Write, rollout: Rollout, inputs: Inputs): boolean {
  const { place, observed, damaged } = write;
  if (damaged) return true;
  if (!isFirstDelivery(write, inputs.intent)) return false;
  if (rollout.lastDelivered === undefined) return true;
  const appearedAt = observed
    ? Date.parse(observed.metadata.creationTimestamp ?? '')
    : (inputs.view.namespaces.get(place.namespace)?.createdAt ?? 0);
  if (appearedAt > rollout.startedAt) return true;
  // One that failed in its batch is retried in another, or an outage would end in one great write.
  return !inputs.failures.has(place.key) && positionOf(place.namespace, inputs) <= rollout.lastDelivered;
}

/** A released copy that has the content already. Left to wait for its batch, it would be unguarded for as long. */
function onlyAdopts(write: Write, inputs: Inputs): boolean {
  return write.observed !== undefined && !isCopy(write.observed.metadata) && hasContent(write, inputs);
}

/** Such a target needs a revision even when the rollout has failed and leaves the others as they are. */
function holdsNoRevision(write: Write, { intent }: Inputs): boolean {
  const { damaged, observed } = write;
  return damaged || isFirstDelivery(write, intent) || (observed !== undefined && observed.keys.altered.length > 0);
}

/** Whether the copy was last written with a revision that never completed. */
function hasUnprovenRevision(verdict: Verdict, { revision, stableRevision = 0 }: Rollout): boolean {
  const written = revisionOn(copyIn(verdict));
  return written > stableRevision || written === revision;
}

interface Trials {
  /** The targets whose workloads this attempt judges, or is about to. */
  onTrial: ReadonlySet<Verdict | undefined>;
  /** Those whose workloads have not passed, in time, on a revision that has been replaced. */
  overdue: ReadonlySet<Verdict>;
}

function revisionFor(verdict: Verdict, rollout: Rollout, inputs: Inputs, { onTrial, overdue }: Trials): Choice {
  const write = isWrite(verdict) ? verdict : undefined;
  // A deleted copy has lost its checksum. Under any other content, the gate would judge the wrong thing.
  const isReached = (): boolean => onTrial.has(verdict) || hasContent(verdict, inputs);
  const mustLeave = overdue.has(verdict) || hasRevokedRevision(verdict, rollout);
  const isBroken = write !== undefined && (mustLeave || holdsNoRevision(write, inputs));
  switch (rollout.stage.name) {
    case 'Complete':
      return 'current';
    case 'Starting':
    case 'Waiting':
    case 'Applying':
    case 'Verifying': {
      if (!write) return undefined;
      // Until it has settled, its number may come to stand for other content.
      const isFinal = settlingOf(rollout) === undefined;
      if (isFinal && (onTrial.has(verdict) || onlyAdopts(write, inputs))) return 'current';
      if (!mustLeave && !cannotWait(write, rollout, inputs)) return 'batch';
      const isSafe = !isUnproven(rollout, inputs.intent) || hasStableContent(rollout) || isReached();
      if (isFinal && isSafe && !mustLeave) return 'current';
      return inputs.againstStable?.(verdict.place) ? 'stable' : 'batch';
    }
    case 'Halted':
      return isBroken ? (isReached() || hasStableContent(rollout) ? 'current' : 'stable') : undefined;
    case 'RollingBack':
    case 'RolledBack':
      // Only where it is needed. If the change that failed dropped a key by a filter, the stable revision lacks it too.
      return isBroken || isReached() || hasUnprovenRevision(verdict, rollout) ? 'stable' : undefined;
  }
}

export interface Changes {
  /** To make at once. Its writes carry the rollout's revision. */
  current: Change[];
  /** To make at once, with the stable revision. */
  stable: Write[];
  batched: Change[];
}

/** `standsStill` says that no batch is about to come. One that is brings the newer revision sooner than a rollback would end. */
export function sortChanges(rollout: Rollout, inputs: Inputs, standsStill: boolean = false): Changes {
  const { plan, againstStable } = inputs;
  const watched = [...workloadsOnTrial(rollout), ...workloadsAwaitingCopy(rollout)];
  const trials = {
    onTrial: new Set(watched.map((each) => verdictOnCopyOf(each, inputs))),
    overdue: new Set(
      rollbackTimes(rollout, inputs).flatMap(([verdict, time]) => (standsStill && time <= inputs.now ? verdict : [])),
    ),
  };

  const changes: Changes = { current: [], stable: [], batched: [] };
  for (const verdict of plan.targets) {
    const choice = verdict.place.unreachable ? undefined : revisionFor(verdict, rollout, inputs, trials);
    const wanted = choice === 'stable' ? againstStable?.(verdict.place) : verdict;
    if (choice && wanted && isWrite(wanted)) changes[choice === 'batch' ? 'batched' : choice].push(wanted);
    // A copy that something damages after every repair would otherwise never have its turn.
    if (choice === 'stable' && isUnderWay(rollout) && verdict.action === 'update') changes.batched.push(verdict);
  }

  // After a failure, a namespace keeps its copy under a former name, since its new one is not coming.
  const stillTargets = new Set(gateFailureOf(rollout) ? plan.targets.map(({ place }) => place.namespace) : []);
  const waits = ({ cause }: Removal): boolean => cause === 'TargetDropped' && rollout.stage.name !== 'Complete';
  for (const removal of plan.leftovers.filter(isRemoval)) {
    if (!waits(removal)) changes.current.push(removal);
    else if (!stillTargets.has(removal.place.namespace)) changes.batched.push(removal);
  }
  return changes;
}
