// A change moves on only on evidence that it works.

import type { Place } from '../plan/verdict.ts';
import { hasContent } from '../rollout/inputs.ts';
import { hasEvidence, isPassing, needsEvidence, workloadsOnTrial } from '../rollout/state.ts';
import type { Vanished } from '../rollout/watched.ts';
import { usesAny } from '../workloads/usage.ts';
import { type Check, PASS, pending } from './check.ts';

/** Deleting a canary that crashes must not turn its batch into one that had nothing to judge. */
export const evidenceRemains: Check<readonly Vanished[]> = (rollout, _inputs, vanished) => {
  const lost = vanished.find(({ watched, neverCounted }) => !neverCounted && !isPassing(watched));
  if (!lost || hasEvidence(rollout)) return PASS;
  const gone = new Set(vanished.map(({ watched }) => watched));
  if (workloadsOnTrial(rollout).some((each) => !gone.has(each) && !each.provesNothing)) return PASS;
  return { result: 'fail', workload: lost.watched.key, cause: `${lost.why}, and no other workload has passed` };
};

/**
 * Held copies, and the failing ones that it is told of, will get the stable revision unjudged. So a revision becomes
 * stable only if a copy has received it and, where a workload uses one of those, another workload has passed on it.
 */
export const revisionTried: Check<readonly Place[]> = (rollout, inputs, failing) => {
  if (!needsEvidence(rollout, inputs.intent)) return PASS;
  const { targets } = inputs.plan;
  const held = targets.filter((verdict) => verdict.action === 'hold' && !hasContent(verdict, inputs));
  const isUnused = ({ namespace, name }: Place): boolean =>
    inputs.workloads.in(namespace)?.every(({ uses, health }) => health.state === 'exempt' || !usesAny(uses, name)) ??
    false;
  const isTried =
    targets.some((verdict) => hasContent(verdict, inputs)) &&
    [...held.map(({ place }) => place), ...failing].map(isUnused).every(Boolean);
  return isTried
    ? PASS
    : pending('AwaitingTargets', 'waits for a copy to try it on (lift a hold, fix a failing target, or add one)');
};
