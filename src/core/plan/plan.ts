// Planning is pure: the same Intent and ClusterView give the same verdicts, in the syncer and on the command line.
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { resolveTargets, type Target, type Unreachable } from '../../shared/api/targets.ts';
import { consentMissing, judgeLeftover } from './leftover.ts';
import { isPresent } from './observed.ts';
import type { SourceContent } from './source.ts';
import { isStranded, judgeAgainst } from './target.ts';
import type { Cause, Explanation, Leftover, Place, Plan, Verdict } from './verdict.ts';
import type { ClusterView, PlanInputs } from './view.ts';

function explainUnreachable(inputs: PlanInputs, namespace: string, reason: Unreachable): Explanation {
  switch (reason) {
    case 'ConsentMissing':
      return consentMissing(inputs, namespace);
    case 'NamespaceNotAllowed':
      return { reason, message: `namespace ${namespace} is outside ALLOWED_NAMESPACES` };
    case 'NamespaceNotFound':
      return { reason, message: `namespace ${namespace} does not exist; it gets its copy when it appears` };
    case 'NamespaceTerminating':
      return { reason, message: `namespace ${namespace} is being deleted` };
  }
}

export function plan(inputs: PlanInputs, content: SourceContent): Plan {
  const { intent, view } = inputs;
  const targets = resolveTargets(intent, view.namespaces, view.policy, view.cache.picks);

  const judgeReachable = content.payload
    ? judgeAgainst(inputs, content.payload, content.inherited)
    : (place: Target): Verdict => ({ action: 'wait', place, ...content.obstacle });
  const judge = (place: Target): Verdict => {
    if (place.unreachable)
      return { action: 'wait', place, ...explainUnreachable(inputs, place.namespace, place.unreachable) };
    return judgeReachable(place);
  };
  const verdicts = new Map<string, Verdict>();
  for (const [key, target] of targets) verdicts.set(key, judge(target));

  const causeToRemove = ({ key, namespace }: Place): Cause | undefined => {
    const target = targets.get(key);
    if (!target) return 'TargetDropped';
    if (target.unreachable)
      return target.unreachable === 'ConsentMissing' && intent.authorization === 'consent'
        ? 'ConsentWithdrawn'
        : undefined;
    if (content.removesCopies) return 'SourceMissing';
    const { action } = verdicts.get(key) ?? {};
    if (action !== 'skip' && action !== 'conflict') return undefined;
    const observed = view.objectAt(key);
    return isPresent(observed) && isStranded(inputs, namespace, observed) ? 'InTheWay' : undefined;
  };
  const leftovers: Leftover[] = [];
  for (const place of view.copiesOf(keyOf(intent.owner))) {
    const cause = causeToRemove(place);
    const leftover = cause && judgeLeftover(inputs, place, cause);
    if (leftover) leftovers.push(leftover);
  }
  return { targets: [...verdicts.values()], leftovers };
}

/** The places that `plan` can give no verdict on before they are read. Without a payload, only copies matter. */
export function unreadPlaces(
  intent: Intent,
  view: ClusterView,
  targets: Iterable<Target>,
  hasPayload: boolean,
): Place[] {
  const unread = new Map<string, Place>();
  const note = (place: Place): void => {
    if (view.objectAt(place.key) === undefined) unread.set(place.key, place);
  };
  for (const target of hasPayload ? targets : []) if (!target.unreachable) note(target);
  for (const place of view.copiesOf(keyOf(intent.owner))) note(place);
  return [...unread.values()];
}
