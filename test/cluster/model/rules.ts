// The contract, for one CR and one place: what may happen to the object there, and whether it may stay as it is.
import { isHeld } from './hold.ts';
import { theirMetadata, wantedMetadata, withMetadata } from './metadata.ts';
import { lostKeys, restored, withSaved } from './saved.ts';
import {
  type Address,
  canonical,
  type Data,
  isLegal,
  isUnedited,
  type Metadata,
  partsOf,
  type Thing,
  theirData,
} from './thing.ts';
import { sameBytes } from './values.ts';
import { consents, reach, type Space, supplyOf, type Wish } from './wish.ts';

export const SYNCED = 'in sync';
export const HELD = 'Held';
export const NO_TARGET = 'not a target';
/** Out of sync, for a reason that the contract does not name. */
export const REPORTED = 'reported';
/** In sync or not. */
export const UNSPECIFIED = 'unspecified';

export interface Ruling {
  /** What the object may become; undefined is deletion. */
  moves: (Thing | undefined)[];
  /** What the status may say if it stays. With none, it must not stay. */
  reports: string[];
}

export interface View {
  wish: Wish;
  place: Address;
  space: Space;
  source: Thing | undefined;
  /** Whether some CR uses the object in this place, with permission, as its source. */
  isSource: boolean;
}

type Content = NonNullable<Thing['written']> & { metadata: Metadata };

const stay = (...reports: string[]): Ruling => ({ moves: [], reports });
const become = (...moves: Ruling['moves']): Ruling => ({ moves, reports: [] });
const either = (...rulings: Ruling[]): Ruling => ({
  moves: rulings.flatMap(({ moves }) => moves),
  reports: rulings.flatMap(({ reports }) => reports),
});

export function unmarked({ data, type, immutable, labels, annotations, shareWith, controller }: Thing): Thing {
  return { data, type, immutable, labels, annotations, shareWith, controller };
}

/**
 * A mirror's ownerReference goes too, or the garbage collector would take what has been let go. The labels and
 * annotations that we set stay, and from then on count as others'. So does a hold that the webhook has checked.
 */
export function release(thing: Thing): Ruling {
  const lost = thing.lost === 'checksum' ? thing.lost : undefined;
  return become({
    ...thing,
    releasedFrom: thing.owner,
    owner: undefined,
    source: undefined,
    controller: undefined,
    hold: thing.lost === 'managed' ? undefined : thing.hold,
    ourLabels: undefined,
    ourAnnotations: undefined,
    lost,
  });
}

/** Takes away what is ours, and nothing else. */
function remove(thing: Thing): Ruling {
  // Without the label, the copy guard has not vouched for the other markers.
  if (thing.lost === 'managed') return either(release(thing), remove({ ...thing, lost: undefined }));
  const rest = { ...unmarked(thing), ...theirMetadata(thing), data: theirData(thing) };
  const returns = restored(thing, rest);
  if (returns.length > 0) return become(...returns);
  if (!thing.joined && Object.keys(rest.data).length === 0) return become(undefined);
  // Where the API server would refuse the change, letting go is all that is left.
  if (thing.immutable || !isLegal(rest)) return either(release(thing), become(unmarked(thing)));
  return become(rest);
}

export function rule(view: View, thing: Thing | undefined): Ruling {
  const { wish, place, space } = view;
  const ours = thing?.owner === wish.address ? thing : undefined;
  const how = wish.deleted ? undefined : reach(wish, place, space);
  const welcome = consents(wish, partsOf(place).namespace, space?.acceptFrom);

  // In a namespace that is going, clean-up leaves a copy alone; once its CR is gone, it is released like any other.
  if (!space && ours && wish.deleted && !wish.controller) return either(stay(NO_TARGET), release(ours));
  if (!space) return stay(how ? REPORTED : NO_TARGET);
  if (how && welcome) return ruleOnTarget(view, thing);
  if (!ours || (wish.deleted && wish.controller)) return stay(how === 'named' ? 'ConsentMissing' : NO_TARGET);
  if (how) return release(ours);

  // A former copy that the spec now names as its source is worth keeping, whatever the policy.
  const removal = place === wish.source ? either(remove(ours), release(ours)) : remove(ours);
  const cleanUp = wish.prunes ? removal : release(ours);
  const due = wish.suspended && !wish.deleted ? stay(NO_TARGET) : cleanUp;
  // Dropped by the spec and unwelcome too: either rule may apply.
  return welcome ? due : either(due, release(ours));
}

function ruleOnTarget(view: View, thing: Thing | undefined): Ruling {
  const { wish, source } = view;
  const supply = supplyOf(wish, source);
  if (typeof supply === 'string') {
    const goes = supply === 'SourceNotFound' && wish.followsSource && !wish.suspended;
    return goes && thing?.owner === wish.address ? remove(thing) : stay(UNSPECIFIED);
  }
  // Without the label, nobody has checked that whoever set the hold had the right to.
  if (thing?.owner === wish.address && thing.lost !== 'managed' && isHeld(thing)) return stay(HELD);
  const ruling = adoptHeld(view, thing) ?? deliver(view, { ...supply, metadata: wantedMetadata(wish, source!) }, thing);
  if (!wish.suspended) return ruling;
  return ruling.reports.length > 0 ? stay(...ruling.reports) : stay(REPORTED);
}

/** What the CR released under a hold becomes its copy again as it is, edited or not. */
function adoptHeld({ wish, isSource }: View, thing: Thing | undefined): Ruling | undefined {
  if (!thing || thing.owner || thing.releasedFrom !== wish.address || !isHeld(thing)) return undefined;
  if (isSource || (thing.controller && thing.controller !== wish.controller)) return stay(REPORTED);
  if (wish.suspended) return stay(HELD);
  const { namespace, name } = partsOf(wish.source);
  const owned = { owner: wish.address, source: `${namespace}/${name}`, controller: wish.controller };
  return become({ ...thing, ...owned, releasedFrom: undefined });
}

/** A mirror's copy that has lost every marker looks just like one that the old operator wrote. */
const isOldOperators = (wish: Wish, thing: Thing) =>
  !thing.owner && thing.controller !== undefined && thing.controller === wish.controller;

/** Adoption replaces nothing, so such an object keeps its type until the content next changes. */
function keepsType(wish: Wish, { type, data }: Content, thing: Thing | undefined) {
  if (!thing || thing.joined || !isLegal({ ...thing, data })) return false;
  const isUnchanged = thing.lost !== 'checksum' && canonical(thing.written) === canonical({ type, data });
  return isOldOperators(wish, thing) || isUnchanged;
}

function deliver(view: View, content: Content, thing: Thing | undefined): Ruling {
  const { wish, place, isSource } = view;
  if (!thing) return write(wish, content, undefined, { data: {}, labels: {}, annotations: {} });
  if (thing.owner && thing.owner !== wish.address) return stay('OwnedByOther');
  const mayIntrude = consents(wish, partsOf(place).namespace);

  if (!thing.owner) {
    if (isSource && !isOldOperators(wish, thing)) return stay(REPORTED);
    if (thing.controller && thing.controller !== wish.controller) return stay(REPORTED);
  }
  const adoptable = thing.controller
    ? thing.controller === wish.controller
    : thing.releasedFrom === wish.address && thing.lost !== 'checksum' && isUnedited(thing);
  const known = thing.owner !== undefined || adoptable;

  if (known && !thing.joined) {
    if (wish.merges) return merge(wish, content, thing, thing);
    return write(wish, content, thing, { ...thing, data: {} }, lostKeys(theirData(thing), content.data));
  }
  // An object that we joined is in the way once we may not merge, and the contract does not say how we leave it.
  const letGo = thing.owner ? either(release(thing), remove(thing)) : stay();
  if (!mayIntrude) return either(stay(REPORTED), letGo);
  if (wish.merges) return merge(wish, content, thing, known ? thing : stranger(thing));
  if (!wish.overwrites) return either(stay('ConflictPolicySkip'), letGo);
  const overwrite = write(wish, content, thing, { ...unmarked(thing), data: {} }, overwritten(wish, content, thing));
  const needsReplacing = thing.immutable || thing.type !== content.type;
  return either(overwrite, letGo, needsReplacing ? stay(REPORTED) : stay());
}

/** What is saved when an object is taken whole. */
function overwritten(wish: Wish, { type, data }: Content, thing: Thing): Data | undefined {
  const isIntact = thing.lost !== 'checksum' && isUnedited(thing);
  if (thing.joined && (thing.owner ?? thing.releasedFrom) === wish.address && isIntact) return theirData(thing);
  if (thing.owner) return lostKeys(theirData(thing), data);
  return thing.type === type && canonical(thing.data) === canonical(data) ? undefined : thing.data;
}

const stranger = (thing: Thing): Thing => ({ ...unmarked(thing), joined: true, merged: true, written: { data: {} } });

/** `known` is the thing with what we remember of it. */
function merge(wish: Wish, content: Content, thing: Thing, known: Thing): Ruling {
  const theirs = theirData(known);
  const clashes = Object.keys(theirs).filter((key) => key in content.data && theirs[key] !== content.data[key]);
  const joining = write(
    wish,
    content,
    thing,
    { ...known, data: theirs },
    lostKeys(theirs, { ...theirs, ...content.data }),
  );
  const result = joining.moves[0] ?? thing;
  const frozen = known.joined && thing.immutable && canonical(result.data) !== canonical(thing.data);
  if (frozen || !isLegal(result)) return stay(REPORTED);
  // The contract does not say whether the same bytes in the other field are another value.
  const mayJoin = clashes.every((key) => sameBytes(theirs[key], content.data[key]));
  const skipping = either(stay('ConflictPolicySkip'), mayJoin ? joining : stay());
  const ruling = clashes.length > 0 && !wish.overwrites ? skipping : joining;
  const awkward = known.joined && (thing.immutable || thing.type !== content.type);
  return awkward ? either(ruling, stay(REPORTED)) : ruling;
}

/** Puts the content on top of `base`, and saves what is `lost`. */
function write(wish: Wish, content: Content, thing: Thing | undefined, base: Thing, lost?: Data): Ruling {
  const { namespace, name } = partsOf(wish.source);
  const filled: Thing = {
    ...unmarked(base),
    ...withMetadata(thing, content.metadata),
    data: { ...base.data, ...content.data },
    type: base.joined || keepsType(wish, content, thing) ? base.type : content.type,
    controller: wish.controller ?? base.controller,
    owner: wish.address,
    source: `${namespace}/${name}`,
    written: { type: content.type, data: content.data },
    merged: wish.merges || undefined,
    joined: base.joined,
    immutable: base.joined ? base.immutable : undefined,
  };
  const copy = withSaved(filled, thing, lost);
  const exactly = (goal: Thing) => (canonical(goal) === canonical(thing) ? stay(SYNCED) : become(goal));
  // The contract does not say whether a hold that is over is tidied away.
  const hold = isHeld(thing) ? undefined : thing?.hold;
  const towards = (goal: Thing) => (hold ? either(exactly(goal), exactly({ ...goal, hold })) : exactly(goal));
  // An immutable object need not be replaced while its content is right.
  const mayStayFrozen = thing?.immutable && thing.type === copy.type && canonical(thing.data) === canonical(copy.data);
  const ruling = mayStayFrozen ? either(towards(copy), towards({ ...copy, immutable: true })) : towards(copy);
  // A replacement leaves the place empty for a moment, which must not cost anybody else's keys.
  const isReplaced = thing && !base.joined && (thing.immutable || thing.type !== copy.type);
  if (!isReplaced) return ruling;
  return either(ruling, Object.keys(base.data).length === 0 ? become(undefined) : stay(REPORTED));
}
