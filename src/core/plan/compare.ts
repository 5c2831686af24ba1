// Compares an object that the CR may write with the wanted content, and says how to bring it there.
import { keyOf } from '../../shared/api/address.ts';
import { ALTERED_IN, CHECKSUM, JOINED, WANTED_TYPE } from '../../shared/api/markers.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import { deploymentToolOf } from '../../shared/api/other-tools.ts';
import { mayTouchOthers, type Target } from '../../shared/api/targets.ts';
import type { Payload } from '../content/payload.ts';
import { satisfiesType } from '../content/secret-types.ts';
import { alteredByAdmission } from './admission.ts';
import type { Claim } from './claim.ts';
import { alsoManagedBy, bearsMarks, lacksMarkers, marksFor, withAnnotations } from './marks.ts';
import { addedKeysIn, alteredKeysIn, isEdited, type ObservedObject, ourKeysIn } from './observed.ts';
import type { Verdict } from './verdict.ts';
import type { PlanInputs } from './view.ts';
import type { Wanted } from './wanted.ts';

/** The keys that are not ours to remove: those that a webhook added and, in `merge`, all that we did not write. */
function othersKeys({ intent }: PlanInputs, observed: ObservedObject, payload: Payload, { by }: Claim): string[] {
  const { digests } = observed;
  if (!intent.merge) return by === 'nobody' ? [] : addedKeysIn(observed).filter((key) => digests.has(key));
  // The old operator kept no list, so only the keys that it would write today are known to be its own.
  const ours = new Set(by === 'nobody' ? [] : by === 'old-operator' ? payload.digests.keys() : ourKeysIn(observed));
  return [...digests.keys()].filter((key) => !ours.has(key));
}

/** Whether somebody else created the object that we merge into. */
function isJoined(
  inputs: PlanInputs,
  place: Target,
  observed: ObservedObject,
  others: string[],
  claim: Claim,
): boolean {
  const { intent, view } = inputs;
  if (!intent.merge) return false;
  if (claim.by !== 'old-operator')
    return claim.by === 'nobody' || observed.metadata.annotations?.[JOINED] !== undefined;
  const showsAnotherOwner = others.length > 0 || deploymentToolOf(observed.metadata) !== undefined;
  return showsAnotherOwner && mayTouchOthers(intent, place.namespace, view.policy);
}

/** Adoption replaces nothing. A Secret of another type keeps that for as long as the content stays the same. */
function keepsType({ type, metadata: { annotations = {} } }: ObservedObject, payload: Payload, { by }: Claim): boolean {
  const isAsAdopted =
    by === 'old-operator' || (WANTED_TYPE in annotations && annotations[CHECKSUM] === payload.checksum);
  return type !== payload.type && isAsAdopted && satisfiesType(type, (key) => payload.digests.has(key));
}

function differingKeys({ digests }: ObservedObject, payload: Payload, keep: readonly string[]): string[] {
  const kept = new Set(keep);
  return [...new Set([...payload.digests.keys(), ...digests.keys()])].filter(
    (key) => !kept.has(key) && digests.get(key) !== payload.digests.get(key),
  );
}

export function compare(
  inputs: PlanInputs,
  place: Target,
  observed: ObservedObject,
  wanted: Wanted,
  claim: Claim,
): Verdict {
  const { intent } = inputs;
  const { payload } = wanted;
  const { metadata, digests } = observed;
  const { annotations = {} } = metadata;
  const others = othersKeys(inputs, observed, payload, claim);
  const added = new Set(claim.by === 'nobody' ? [] : addedKeysIn(observed));
  const clashes = others.filter(
    (key) => !added.has(key) && payload.digests.has(key) && payload.digests.get(key) !== digests.get(key),
  );
  if (clashes.length > 0 && intent.onConflict === 'skip') {
    const message = `it has another value for ${listSome(clashes.map(quote))}`;
    return { action: 'skip', place, reason: 'ConflictPolicySkip', message };
  }

  const joined = isJoined(inputs, place, observed, others, claim);
  const hasOldType = !joined && keepsType(observed, payload, claim);
  let marks = joined ? marksFor(intent, payload, wanted.inherited, observed) : wanted.marks;
  if (hasOldType) marks = withAnnotations(marks, { [WANTED_TYPE]: payload.type ?? '' });
  const keep = others.filter((key) => !payload.digests.has(key));
  const hasRightType = joined || hasOldType || observed.type === payload.type;
  const differing = observed.checksum === payload.checksum ? [] : differingKeys(observed, payload, keep);

  const altered = alteredKeysIn(observed);
  if (hasRightType && bearsMarks(metadata, marks)) {
    if (differing.length === 0 && altered.length === 0) {
      wanted.inSync.add(observed);
      return { action: 'none', place, observed };
    }
    // Writing it again would only have the same result. A new generation is how a user asks for another try.
    if (
      altered.length > 0 &&
      annotations[ALTERED_IN] === marks.generation &&
      !isEdited(observed) &&
      differing.length > 0
    )
      return { action: 'conflict', place, observed, ...alteredByAdmission(altered) };
  }

  const frozen = !hasRightType || (observed.immutable && differing.length > 0);
  // Between the deletion and the creation, others' keys would exist only in our memory.
  const isShared = joined || keep.some((key) => !added.has(key));
  // A deployment tool could not change the type back, so its next apply would fail.
  const isTypeTheirs = !hasRightType && alsoManagedBy(metadata, keyOf(intent.owner)) !== undefined;
  if ((frozen && isShared) || isTypeTheirs) {
    const message = `${hasRightType ? 'it is immutable' : 'its type must change'}, and it is not ours alone to replace`;
    return { action: 'conflict', place, reason: 'TargetImmutable', message };
  }
  const damaged = claim.by === 'us' && (lacksMarkers(metadata, marks) || isEdited(observed));
  return { action: frozen ? 'replace' : 'update', place, observed, payload, marks, keep: frozen ? [] : keep, damaged };
}
