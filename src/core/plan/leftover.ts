// What becomes of a copy that is no longer wanted.

import { isSame, keyOf, type Reference } from '../../shared/api/address.ts';
import { mayWriteIn } from '../../shared/api/consent.ts';
import { uidOnCopies } from '../../shared/api/generated.ts';
import {
  ACCEPT_FROM,
  hasManagedLabel,
  isFilledStub,
  JOINED,
  OUR_KEYS,
  OWNER_UID,
  PUBLISHED,
  WRITTEN_TO,
} from '../../shared/api/markers.ts';
import { satisfiesType } from '../../shared/api/secret-types.ts';
import { namedSources } from '../../shared/api/sources.ts';
import { pickedNames } from '../../shared/api/targets.ts';
import { holdsRevisionsBack } from '../../shared/api/waits.ts';
import { displacedTo } from '../content/displaced.ts';
import { isWhereWritten } from './marks.ts';
import { isPresent, type ObservedObject } from './observed.ts';
import { stuckTerminating } from './target.ts';
import type { Cause, Explanation, Leftover, Place, Removal } from './verdict.ts';
import type { ClusterView, PlanInputs } from './view.ts';

export function consentMissing({ intent }: PlanInputs, namespace: string): Explanation {
  return {
    reason: 'ConsentMissing',
    message: `there is no Namespace ${namespace} that lists ${intent.owner.namespace} in its annotation ${ACCEPT_FROM}; ask its owner for that, or drop the target`,
  };
}

/** Whether the spec asks for this place, leaving consent aside. */
export function isAskedFor({ intent, view }: PlanInputs, { kind, namespace, name }: Place): boolean {
  const found = view.namespaces.get(namespace);
  return (
    kind === intent.output.kind &&
    (intent.reach.named.some((entry) => entry.namespace === namespace && entry.name === name) ||
      (found !== undefined && pickedNames(intent, found, view.policy).includes(name)))
  );
}

/**
 * Whether this CR wrote this very object. The owner marker is not enough, since a duplicate or a restored object has
 * that too.
 */
function isWrittenByUs(inputs: PlanInputs, place: Place, { metadata }: ObservedObject): boolean {
  const uid = uidOnCopies(inputs.intent);
  const { annotations = {} } = metadata;
  // The copy guard sees only objects with our label, so without the label the markers may be forged. Another uid means
  // another CR, which may have had another author.
  if (!hasManagedLabel(metadata) || (annotations[OWNER_UID] ?? uid) !== uid) return false;
  // The first release did not record the place, and one of its copies may be removed before the marker has been added.
  return WRITTEN_TO in annotations ? isWhereWritten(metadata) : isAskedFor(inputs, place);
}

/** How to take our data away without taking anything else. */
function wayToRemove(
  inputs: PlanInputs,
  place: Place,
  observed: ObservedObject,
): Pick<Removal, 'action' | 'otherwise'> {
  const { metadata, keys, immutable } = observed;
  if (!isWrittenByUs(inputs, place, observed) || namedSources(inputs.intent).some((source) => isSame(place, source)))
    return { action: 'release' };

  const isTheirs = (key: string): boolean => keys.digests.has(key) && !keys.isOurs(key);
  const isOursAlone = keys.others.every((key) => keys.added.has(key));
  const ofShared = immutable || !satisfiesType(keys.type, isTheirs) ? 'release' : 'withdraw';
  const action = metadata.annotations?.[JOINED] === undefined && isOursAlone ? 'delete' : ofShared;
  return displacedTo(metadata) === undefined ? { action } : { action: 'restore', otherwise: action };
}

/**
 * Whether our data is removed, or the copy only released. A stub keeps its data, unless the source is gone and a marker
 * tells our keys from the stub's own.
 */
function takesDataAway({ intent, hasSameReach }: PlanInputs, { metadata }: ObservedObject, cause: Cause): boolean {
  const { annotations = {} } = metadata;
  if (isFilledStub(metadata)) return cause === 'SourceMissing' && OUR_KEYS in annotations;
  const policy = (cause === 'TargetDropped' && hasSameReach && intent.onUnselected) || intent.onRemoval;
  return cause === 'SourceMissing' || (cause !== 'InTheWay' && policy === 'delete');
}

/** Undefined when there is nothing to do or say. */
export function judgeLeftover(inputs: PlanInputs, place: Place, cause: Cause): Leftover | undefined {
  const { intent, view } = inputs;
  const namespace = view.namespaces.get(place.namespace);
  // The namespace controller deletes the copy anyway.
  if (namespace?.terminating) return undefined;
  const observed = view.objectAt(place.key);
  if (observed === undefined) return { action: 'read', place };
  if (!isPresent(observed)) return undefined;
  if (observed.metadata.deletionTimestamp) return { action: 'linger', place, ...stuckTerminating(observed) };

  // The release tells the clusters that still pull the copy that no update will come.
  if (cause === 'NotAnOutbox') return { action: 'release', place, observed, namespace, cause };
  // Released and not deleted: the outbox label may be a mistake, and pods there may need the copy.
  const wasPublished = observed.metadata.annotations?.[PUBLISHED] !== undefined;
  if (cause === 'NamespaceIsOutbox' || (namespace?.isOutbox && !wasPublished))
    return { action: 'release', place, observed, namespace, cause: 'NamespaceIsOutbox' };
  if (namespace && !isFilledStub(observed.metadata) && !mayWriteIn(intent, namespace, view.policy)) {
    if (intent.authorization === 'consent')
      return { action: 'release', place, observed, namespace, cause: 'ConsentWithdrawn' };
    // Only REQUIRE_CONSENT asks for consent here, and switching that setting on must not remove any copy.
    if (cause === 'TargetDropped' && isAskedFor(inputs, place)) {
      return { action: 'linger', place, ...consentMissing(inputs, place.namespace) };
    }
  }
  const way = takesDataAway(inputs, observed, cause) ? wayToRemove(inputs, place, observed) : undefined;
  return { action: 'release', ...way, place, observed, namespace, cause };
}

/** For a CR that is being deleted. */
export function planCleanUp(inputs: PlanInputs, cause: Cause = 'OwnerDeleted'): Leftover[] {
  const copies = inputs.view.copiesOf(keyOf(inputs.intent.owner));
  return [...copies].flatMap((place) => judgeLeftover(inputs, place, cause) ?? []);
}

/**
 * For marked objects where the CR is not known to have written. They go outside any rollout, and nothing tells why one
 * is no target. So they are only released if a gate, a wait or `onUnselected` might have kept their data.
 */
export function planStrays(inputs: PlanInputs): Leftover[] {
  const { intent } = inputs;
  const keepsData = holdsRevisionsBack(intent) || intent.onUnselected === 'release';
  return planCleanUp(keepsData ? { ...inputs, intent: { ...intent, onRemoval: 'release' } } : inputs, 'TargetDropped');
}

/** The copies of a CR with `authorization: consent`, in namespaces that no longer give their consent. */
export function copiesWithoutConsent(view: Pick<ClusterView, 'copiesOf' | 'namespaces'>, owner: Reference): Place[] {
  return [...view.copiesOf(keyOf(owner))].filter((place) => {
    const namespace = place.namespace === owner.namespace ? undefined : view.namespaces.get(place.namespace);
    return namespace && !namespace.terminating && !namespace.acceptFrom.covers(owner.namespace);
  });
}

/**
 * For a CR whose copies are otherwise left as they are. A copy in a namespace that has withdrawn its consent is still
 * released, or the copy guard would keep that namespace from deleting the copy.
 */
export function planWithdrawals(view: ClusterView, owner: Reference): Leftover[] {
  return copiesWithoutConsent(view, owner).flatMap((place): Leftover[] => {
    const observed = view.objectAt(place.key);
    if (observed === undefined) return [{ action: 'read', place }];
    if (!isPresent(observed) || observed.metadata.deletionTimestamp || isFilledStub(observed.metadata)) return [];
    const namespace = view.namespaces.get(place.namespace);
    return [{ action: 'release', place, observed, namespace, cause: 'ConsentWithdrawn' }];
  });
}

/** For a CR that is gone, or deleted with an invalid spec. With no policy to follow, its copies are only released. */
export function planRelease(view: ClusterView, owner: Reference): Leftover[] {
  return [...view.copiesOf(keyOf(owner))].flatMap((place): Leftover[] => {
    const observed = view.objectAt(place.key);
    if (observed === undefined) return [{ action: 'read', place }];
    if (!isPresent(observed) || observed.metadata.deletionTimestamp) return [];
    const isLeftToCollector = observed.metadata.ownerReferences?.some(
      ({ kind, name }) => kind === owner.kind && name === owner.name,
    );
    return isLeftToCollector
      ? []
      : [{ action: 'release', place, observed, namespace: undefined, cause: 'OwnerDeleted' }];
  });
}
