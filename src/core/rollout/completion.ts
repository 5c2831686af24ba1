// When a rollout is complete, and its revision becomes the stable one.
import { failureAt } from '../observed.ts';
import { isUnread, type Place } from '../plan/verdict.ts';
import { usesAny } from '../workloads/usage.ts';
import { hasContent, type Inputs, verdictBeside } from './inputs.ts';
import type { Changes } from './revision-for.ts';
import { hasEvidence, hasStableContent, isOnTrial, type Rollout, workloadsOnTrial } from './state.ts';
import { without } from './watched.ts';

/** After this many attempts, a target no longer keeps its rollout open. */
const ENOUGH_ATTEMPTS = 2;

export function placesLeft({ batched, stable }: Changes, { plan }: Inputs): Place[] {
  const unread = [...plan.targets.filter(isUnread), ...plan.leftovers.filter(isUnread)];
  return [...batched, ...stable, ...unread].map(({ place }) => place);
}

/**
 * Targets that keep failing do not hold a rollout open, provided that they fit one batch: once it is complete
 * nothing waits, and more of them would all be written at once when they recover.
 */
export function canLeaveBehind(left: readonly Place[], { failures, intent }: Inputs): boolean {
  return (
    left.every((place) => (failureAt(failures, place)?.attempts ?? 0) >= ENOUGH_ATTEMPTS) &&
    new Set(left.map(({ namespace }) => namespace)).size <= intent.strategy.batchSize
  );
}

/**
 * Held copies, and those left behind, get the stable revision unjudged. So under a gate a revision becomes stable only
 * if a copy has received it and, where a workload would be waiting for it in one of those, another has passed on it.
 */
export function isTried(rollout: Rollout, left: readonly Place[], inputs: Inputs): boolean {
  if (!isOnTrial(rollout, inputs.intent) || hasStableContent(rollout) || hasEvidence(rollout)) return true;
  const { targets } = inputs.plan;
  if (!targets.some((verdict) => hasContent(verdict, inputs))) return false;
  const held = targets.filter((verdict) => verdict.action === 'hold' && !hasContent(verdict, inputs));
  const isUnused = ({ namespace, name }: Place): boolean =>
    inputs.workloads.in(namespace)?.every(({ uses, health }) => health.state === 'exempt' || !usesAny(uses, name)) ??
    false;
  return [...held.map(({ place }) => place), ...left].map(isUnused).every(Boolean);
}

/** A return to stable content completes without a trial, so the workloads that a failure left unproven stay listed. */
export function completed(rollout: Rollout, inputs: Inputs): Rollout {
  const { revision, fingerprint, history, watched } = rollout;
  const passed = isOnTrial(rollout, inputs.intent) ? workloadsOnTrial(rollout) : [];
  const strays = watched.filter((each) => !verdictBeside(each, inputs));
  return {
    ...without(rollout, [...passed, ...strays]),
    stage: { name: 'Complete' },
    stableRevision: revision,
    stableFingerprint: fingerprint,
    history: history.map((stored) => (stored.revision === revision ? { ...stored, completed: true } : stored)),
    lastDelivered: undefined,
    intervalFrom: undefined,
    pauseFrom: undefined,
    hasPassed: false,
  };
}
