// The verdict on one target.
import { describe } from '../../shared/api/address.ts';
import { HOLD, heldUntil, JOINED } from '../../shared/api/markers.ts';
import { listSome, quote } from '../../shared/api/names.ts';
import { mayRead, needsConsent, type Target } from '../../shared/api/targets.ts';
import type { Labels } from '../../shared/kube/objects.ts';
import type { Payload } from '../content/payload.ts';
import { type Claim, claimOn, foreignController, isMaintainedByKubernetes } from './claim.ts';
import { bearsMarks, lacksMarkers, marksFor } from './marks.ts';
import { isEdited, isPresent, type ObservedObject, ourKeysIn } from './observed.ts';
import type { Explanation, Standstill, Verdict } from './verdict.ts';
import type { PlanInputs } from './view.ts';
import type { Wanted } from './wanted.ts';

type Objection = Omit<Standstill, 'place'>;

const conflict = (reason: string, message: string): Objection => ({ action: 'conflict', reason, message });
const skip = (message: string): Objection => ({ action: 'skip', reason: 'ConflictPolicySkip', message });
const MAINTAINED = conflict('OwnedByOther', 'Kubernetes itself maintains an object of this name; choose another name');

export function stuckTerminating({ metadata }: ObservedObject): Explanation {
  return {
    reason: 'CopyTerminating',
    message: `it is being deleted, and waits for the finalizers ${listSome(metadata.finalizers ?? [])}`,
  };
}

/** Consent to receive covers only copies of our own making. */
function mayTouchOthers({ intent, view }: PlanInputs, namespace: string): boolean {
  return !needsConsent(intent, namespace, view.policy);
}

/** Whether we merged into this object, and may no longer: it is then in the way, like any unmanaged one. */
export function isStranded(inputs: PlanInputs, namespace: string, observed: ObservedObject): boolean {
  return (
    observed.metadata.annotations?.[JOINED] !== undefined && !(inputs.intent.merge && mayTouchOthers(inputs, namespace))
  );
}

/** Why an object that is not our copy cannot be taken or joined. */
function objectToTaking(
  inputs: PlanInputs,
  place: Target,
  observed: ObservedObject,
  { by }: Claim,
): Objection | undefined {
  const { intent, view } = inputs;
  if (by !== 'adoptable') {
    if (!mayTouchOthers(inputs, place.namespace)) {
      return skip(`an unmanaged ${place.kind} is in the way, and consent does not cover overwriting or merging`);
    }
    if (!intent.merge && intent.onConflict === 'skip')
      return skip(`an unmanaged ${place.kind} of this name is in the way`);
  }
  if (isMaintainedByKubernetes(place, observed)) return MAINTAINED;
  const controller = foreignController(intent, observed.metadata);
  if (controller)
    return conflict('OwnedByOther', `it is controlled by ${quote(`${controller.kind} ${controller.name}`)}`);
  for (const reader of view.readersOf(place.key)) {
    if (mayRead(reader, observed.metadata, view.policy))
      return conflict('TargetIsSource', `it is the source of ${describe(reader.owner)}`);
  }
  return undefined;
}

function compare(
  { intent }: PlanInputs,
  place: Target,
  observed: ObservedObject,
  wanted: Wanted,
  { by }: Claim,
): Verdict {
  const ours = by !== 'nobody';
  const { payload } = wanted;
  const { metadata, digests } = observed;
  const joined = intent.merge && (!ours || metadata.annotations?.[JOINED] !== undefined);
  const marks = joined ? marksFor(intent, payload, wanted.inherited, observed) : wanted.marks;

  let keep: string[] | undefined;
  let sameData = observed.checksum === payload.checksum;
  if (intent.merge) {
    const ourKeys = new Set(ours ? ourKeysIn(observed) : []);
    const differs = (key: string): boolean => digests.get(key) !== payload.digests.get(key);
    const others = [...digests.keys()].filter((key) => !ourKeys.has(key));
    const clashes = others.filter((key) => payload.digests.has(key) && differs(key));
    if (clashes.length > 0 && intent.onConflict === 'skip') {
      return { place, ...skip(`it has another value for ${listSome(clashes.map(quote))}`) };
    }
    keep = others.filter((key) => !payload.digests.has(key));
    sameData = ![...payload.digests.keys(), ...ourKeys].some(differs) && (joined || observed.type === payload.type);
  }
  if (sameData && bearsMarks(metadata, marks)) {
    wanted.inSync.add(observed);
    return { action: 'none', place, observed };
  }

  const frozen = !sameData && (observed.immutable || (!joined && observed.type !== payload.type));
  // Between the deletion and the creation, others' keys would exist only in our memory.
  if (frozen && (joined || keep?.length)) {
    const message = `${observed.immutable ? 'it is immutable' : 'its type must change'}, and it is not ours alone to replace`;
    return { place, ...conflict('TargetImmutable', message) };
  }
  const damaged = by === 'us' && (lacksMarkers(metadata, marks) || isEdited(observed));
  return { action: frozen ? 'replace' : 'update', place, observed, payload, marks, keep, damaged };
}

function judgeTarget(inputs: PlanInputs, place: Target, wanted: Wanted): Verdict {
  const observed = inputs.view.objectAt(place.key);
  if (observed === undefined) return { action: 'read', place };
  if (!isPresent(observed)) {
    if (isMaintainedByKubernetes(place, undefined)) return { place, ...MAINTAINED };
    const { payload, marks } = wanted;
    return {
      action: 'create',
      place,
      observed: undefined,
      payload,
      marks,
      keep: undefined,
      damaged: observed === 'deleted',
    };
  }

  if (wanted.inSync.has(observed)) return { action: 'none', place, observed };

  let claim = claimOn(inputs, observed);
  if (claim.by === 'other') return { place, ...conflict('OwnedByOther', `it belongs to ${describe(claim.owner)}`) };
  if (observed.metadata.deletionTimestamp) return { action: 'wait', place, ...stuckTerminating(observed) };
  const until = claim.by === 'us' ? heldUntil(observed.metadata) : 0;
  if (until > inputs.now) {
    const message = `it is held ${Number.isFinite(until) ? `until ${new Date(until).toISOString()}` : 'indefinitely'} by ${HOLD}`;
    return { action: 'hold', place, reason: 'Held', message, until, observed };
  }

  if (isStranded(inputs, place.namespace, observed)) claim = { by: 'nobody' };
  const objection = claim.by === 'us' ? undefined : objectToTaking(inputs, place, observed, claim);
  if (objection) return { place, ...objection };
  return compare(inputs, place, observed, wanted, claim);
}

export function judgeAgainst(inputs: PlanInputs, payload: Payload, inherited: Labels): (target: Target) => Verdict {
  const wanted = inputs.view.cache.wantedFrom(inputs.intent, payload, inherited);
  return (target) => judgeTarget(inputs, target, wanted);
}
