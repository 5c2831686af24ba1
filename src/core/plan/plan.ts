// Planning is pure: the same Intent and ClusterView give the same verdicts, in the syncer and on the command line.

import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Target, Unreachable } from '../../shared/api/targets.ts';
import { leftBehind } from '../replicators/left-behind.ts';
import { requestsFor } from '../replicators/stubs.ts';
import { consentMissing, judgeLeftover } from './leftover.ts';
import { isPresent } from './observed.ts';
import type { SourceContent } from './source.ts';
import { isStranded, judgeAgainst } from './target.ts';
import {
  type Cause,
  type Explanation,
  isNewCopy,
  type Leftover,
  type Place,
  type Plan,
  type Verdict,
} from './verdict.ts';
import type { ClusterView, PlanInputs } from './view.ts';

function explainUnreachable(inputs: PlanInputs, namespace: string, reason: Unreachable): Explanation {
  switch (reason) {
    case 'ConsentMissing':
      return consentMissing(inputs, namespace);
    case 'NamespaceNotAllowed':
      return {
        reason,
        message: `namespace ${namespace} is outside ALLOWED_NAMESPACES; have it added, or drop the target`,
      };
    case 'NamespaceNotFound':
      return { reason, message: `namespace ${namespace} does not exist; it gets its copy when it appears` };
    case 'NamespaceIsOutbox':
      return {
        reason,
        message: `namespace ${namespace} is an outbox, where only spec.publish writes; drop the target`,
      };
    case 'NotAnOutbox':
      return {
        reason,
        message: `namespace ${namespace} is not an outbox; run "propagator upstream invite", or publish elsewhere`,
      };
    case 'NamespaceTerminating':
      return { reason, message: `namespace ${namespace} is being deleted; drop the target if it is not coming back` };
  }
}

/**
 * The namespace whose quota a copy counts towards. Other tenants' stubs must not use up the quota of the CR's
 * namespace.
 */
export function chargedTo({ pulled, namespace }: Target, owner: { namespace: string }): string {
  return pulled ? namespace : owner.namespace;
}

function overQuota({ view }: PlanInputs, namespace: string): Explanation {
  const limit = `the ${view.policy.maxCopiesPerNamespace} copies that MAX_COPIES_PER_NAMESPACE allows`;
  return {
    reason: 'CopyQuotaExceeded',
    message: `the CRs and stubs in ${namespace} have ${limit}; narrow one of them, or ask for a higher limit`,
  };
}

/**
 * Makes new copies wait once the quota is used up. Deleted copies are counted first, so that their repair always has
 * room.
 */
function applyQuota(inputs: PlanInputs, verdicts: Map<string, Verdict>): void {
  const { intent, view } = inputs;
  if (!view.roomForCopies) return;
  const rooms = new Map<string, number | 'unknown'>();
  const takeRoom = (namespace: string): boolean | 'unknown' => {
    const room = rooms.get(namespace) ?? view.roomForCopies?.(namespace) ?? 0;
    if (room === 'unknown') return room;
    rooms.set(namespace, room - 1);
    return room > 0;
  };
  for (const verdict of verdicts.values())
    if (verdict.action === 'create' && verdict.damaged) takeRoom(intent.owner.namespace);
  for (const [key, verdict] of verdicts) {
    const { place } = verdict;
    const fits = !isNewCopy(verdict) || takeRoom(chargedTo(place, intent.owner));
    if (fits === 'unknown') verdicts.set(key, { action: 'read', place });
    else if (!fits) verdicts.set(key, { action: 'wait', place, ...overQuota(inputs, chargedTo(place, intent.owner)) });
  }
}

export const MEMORY_REMEDY = "narrow this CR or another, or raise the syncer's memory limit";
const NOT_UPDATED: Explanation = {
  reason: 'TargetQuotaExceeded',
  message: `this copy gets no updates, since the syncer has no memory for its target; ${MEMORY_REMEDY}`,
};

/** The search ends early once it has more than `most` targets besides stubs. */
export function findTargets(intent: Intent, view: ClusterView, most?: number): Map<string, Target> {
  const stubs = requestsFor(intent).flatMap((request) => [...(view.annotatedWith?.(request) ?? [])]);
  const targets = view.cache.targetsOf(intent, view.policy).find(view.namespaces, stubs, most && most + stubs.length);
  for (const key of view.overQuota?.keys() ?? []) targets.delete(key);
  return targets;
}

export function plan(inputs: PlanInputs, content: SourceContent): Plan {
  const { intent, view } = inputs;
  const targets = findTargets(intent, view);

  const judgeReachable = content.payload
    ? judgeAgainst(inputs, content.payload, content)
    : (place: Target): Verdict => ({ action: 'wait', place, ...content.obstacle });
  const judge = (place: Target): Verdict =>
    place.unreachable
      ? { action: 'wait', place, ...explainUnreachable(inputs, place.namespace, place.unreachable) }
      : judgeReachable(place);
  const verdicts = new Map<string, Verdict>();
  for (const [key, target] of targets) verdicts.set(key, judge(target));
  applyQuota(inputs, verdicts);

  const causeToRemove = ({ key }: Place): Cause | undefined => {
    const target = targets.get(key) ?? view.overQuota?.get(key);
    if (!target) return 'TargetDropped';
    if (target.unreachable === 'NamespaceIsOutbox' || target.unreachable === 'NotAnOutbox') return target.unreachable;
    if (target.unreachable)
      return target.unreachable === 'ConsentMissing' && intent.authorization === 'consent'
        ? 'ConsentWithdrawn'
        : undefined;
    if (content.removesCopies) return view.author?.mayDelete?.(target) === false ? undefined : 'SourceMissing';
    const { action } = verdicts.get(key) ?? {};
    if (action !== 'skip' && action !== 'conflict') return undefined;
    const observed = view.objectAt(key);
    return isPresent(observed) && isStranded(inputs, target, observed) ? 'InTheWay' : undefined;
  };
  const leftovers: Leftover[] = leftBehind(inputs, targets);
  for (const place of view.copiesOf(keyOf(intent.owner))) {
    const cause = causeToRemove(place);
    const leftover = cause && judgeLeftover(inputs, place, cause);
    if (leftover) leftovers.push(leftover);
    else if (view.overQuota?.has(place.key)) leftovers.push({ action: 'linger', place, ...NOT_UPDATED });
  }
  return { targets: [...verdicts.values()], leftovers };
}

/** The places that `plan` needs to have read. Without a payload, only copies matter. */
export function placesToRead(
  intent: Intent,
  view: ClusterView,
  targets: ReadonlyMap<string, Target>,
  hasPayload: boolean,
): Place[] {
  const isJudged = (target: Target | undefined): boolean => hasPayload && target !== undefined && !target.unreachable;
  const places: Place[] = [...targets.values()].filter(isJudged);
  for (const place of view.copiesOf(keyOf(intent.owner))) if (!isJudged(targets.get(place.key))) places.push(place);
  return places;
}

/** Gives a function that fills the view's cache for one target, so that planning afterwards is quick however large the data. */
export function prepareToPlan(inputs: PlanInputs, content: SourceContent): (target: Target) => void {
  const { intent, view } = inputs;
  const finder = view.cache.targetsOf(intent, view.policy);
  const judge = content.payload && judgeAgainst(inputs, content.payload, content);
  return (target) => {
    finder.waveOf(target.namespace, view.namespaces);
    if (!target.unreachable) judge?.(target);
  };
}
