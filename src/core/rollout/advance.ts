// The transitions of a rollout that has begun. It stays where it is unless a case here says that it may go on.

import { withApprovals } from '../checks/approval.ts';
import type { CheckResult, GateFailure } from '../checks/check.ts';
import { checkCompletion, checkGate, checkRevision, checkStart, evidenceRemains } from '../checks/index.ts';
import { wavesWithContent } from '../checks/waves.ts';
import { requestFailureAt } from '../failures.ts';
import { isUnread } from '../plan/verdict.ts';
import { waveName } from './batches.ts';
import { asStable, leftBehind } from './completion.ts';
import type { Inputs } from './inputs.ts';
import { countDelivered, nextBatch, type Step } from './next-batch.ts';
import { withoutRestarted } from './restart-needed.ts';
import { isRestarting } from './restarts.ts';
import { sortChanges } from './revision-for.ts';
import {
  type ApplyingStage,
  hasStableContent,
  isOnTrial,
  isVerified,
  type Rollout,
  type Stage,
  workloadsAwaitingCopy,
  workloadsOnTrial,
} from './state.ts';
import { earlyCopies, withExistingUsers } from './takeover.ts';
import { tolerating, withoutRecovered } from './tolerance.ts';
import { stopWatching, updateWatched, type Vanished } from './watched.ts';

function moveTo(name: Exclude<Stage['name'], 'RollingBack' | 'RolledBack' | 'Halted'>, rollout: Rollout): Step {
  return { rollout: { ...rollout, stage: { name } } };
}

function stay(rollout: Rollout, result?: CheckResult): Step {
  return { rollout, wait: result?.result === 'pending' ? result : undefined };
}

function fail(rollout: Rollout, { workload, cause }: GateFailure, { intent, canRollBack }: Inputs): Step {
  const name = intent.strategy.gate?.onFailure === 'rollback' && canRollBack ? 'RollingBack' : 'Halted';
  return { rollout: { ...rollout, stage: { name, workload, cause }, intervalFrom: undefined, pauseFrom: undefined } };
}

/** Copies that have the content already are this attempt's first batch: they are judged, and their wave pauses. */
function start(rollout: Rollout, inputs: Inputs): Step {
  const { intent, plan, payload, view, now } = inputs;
  if (rollout.revision === rollout.stableRevision || hasStableContent(rollout)) return moveTo('Waiting', rollout);
  const onTrial = isOnTrial(rollout, intent);
  const mayHideCanary = rollout.stableRevision === undefined && plan.targets.some(isUnread);
  if (onTrial && (!payload || !view.policy.workloadRestarts || mayHideCanary)) return stay(rollout);

  const early = earlyCopies(inputs);
  const watching = onTrial ? withExistingUsers(rollout, early, inputs) : rollout;
  if (!watching) return stay(rollout);
  if (early.length === 0 || rollout.pauseFrom !== undefined) return moveTo('Waiting', watching);
  const wave = waveName(intent.strategy, Math.min(...wavesWithContent(inputs)));
  return moveTo('Waiting', { ...watching, wave, pauseFrom: now });
}

function isRollingOut(rollout: Rollout, { intent }: Inputs): boolean {
  return isOnTrial(rollout, intent) && workloadsOnTrial(rollout).some((each) => !isVerified(each));
}

function goOn(rollout: Rollout, inputs: Inputs): Step {
  const prerequisites = checkRevision(rollout, inputs);
  if (prerequisites.result !== 'pass') return stay(rollout, prerequisites);
  const changes = sortChanges(rollout, inputs);
  const left = inputs.payload && leftBehind(changes, rollout, inputs);
  const completion = left && checkCompletion(rollout, inputs, left);
  if (completion?.result === 'pass') return moveTo('Complete', asStable(rollout, inputs));
  if (completion?.result === 'fail') return fail(rollout, completion, inputs);
  const step = nextBatch(rollout, changes.batched, inputs);
  return step.failure
    ? fail(rollout, step.failure, inputs)
    : { ...step, wait: step.wait ?? stay(rollout, completion).wait };
}

/** The waits count from the end of a batch. A target that keeps failing must not begin its wave's pause again and again. */
function endWriting(rollout: Rollout, { deliveredBefore = -1 }: ApplyingStage, inputs: Inputs): Step {
  const { now } = inputs;
  const hasLanded = deliveredBefore < 0 || countDelivered(inputs) > deliveredBefore;
  const ended = { ...rollout, lastBatchAt: now, intervalFrom: now, pauseFrom: hasLanded ? now : rollout.pauseFrom };
  return moveTo(isRollingOut(rollout, inputs) ? 'Verifying' : 'Waiting', ended);
}

/** `RolledBack` is said only once it is so, apart from copies and workloads that refuse. */
function isRolledBack(rollout: Rollout, inputs: Inputs): boolean {
  if (!inputs.againstStable || inputs.intent.suspended || isRestarting(rollout, inputs)) return false;
  const left = [...sortChanges(rollout, inputs).stable, ...inputs.plan.targets.filter(isUnread)];
  return left.every(({ place }) => requestFailureAt(inputs.failures, place));
}

function transition(rollout: Rollout, inputs: Inputs): Step {
  const { stage } = rollout;
  const gate = checkGate(rollout, inputs);
  if (gate.result === 'fail') {
    const without = tolerating(gate, rollout, inputs);
    return without ? transition(without, inputs) : fail(rollout, gate, inputs);
  }
  switch (stage.name) {
    case 'Starting': {
      const settled = checkStart(rollout, inputs);
      return settled.result === 'pass' ? start(moveTo('Starting', rollout).rollout, inputs) : stay(rollout, settled);
    }
    case 'Waiting':
      if (isRollingOut(rollout, inputs)) return moveTo('Verifying', rollout);
      return gate.result === 'pass' ? goOn(rollout, inputs) : stay(rollout, gate);
    case 'Applying': {
      const isWriting = workloadsAwaitingCopy(rollout).length > 0;
      return isWriting || isRestarting(rollout, inputs) ? stay(rollout) : endWriting(rollout, stage, inputs);
    }
    case 'Verifying':
      if (gate.result !== 'pass') return stay(rollout, gate);
      return moveTo('Waiting', { ...rollout, intervalFrom: inputs.now, pauseFrom: inputs.now });
    case 'RollingBack':
      return stay(isRolledBack(rollout, inputs) ? { ...rollout, stage: { ...stage, name: 'RolledBack' } } : rollout);
    case 'RolledBack':
    case 'Halted':
      return nextBatch(rollout, sortChanges(rollout, inputs).batched, inputs);
    case 'Complete':
      return stay(rollout);
  }
}

/** Takes in approvals and what has become of the workloads, and then goes as far as the observations allow: at most into one batch. */
export function advance(stored: Rollout, inputs: Inputs): Step & { vanished: Vanished[] } {
  const current = [withApprovals, withoutRecovered, withoutRestarted].reduce(
    (each, update) => update(each, inputs),
    stored,
  );
  const { rollout, vanished } = updateWatched(current, inputs);
  // A workload that fails the gate by vanishing stays listed, since it may be back for the next attempt.
  const loss = evidenceRemains(rollout, inputs, vanished);
  let step: Step =
    loss.result === 'fail'
      ? fail(rollout, loss, inputs)
      : stay(
          stopWatching(
            rollout,
            vanished.map(({ watched }) => watched),
          ),
        );
  for (let before: Stage['name'] | undefined; before !== step.rollout.stage.name && !step.batches; ) {
    before = step.rollout.stage.name;
    step = transition(step.rollout, inputs);
  }
  return { ...step, vanished };
}
