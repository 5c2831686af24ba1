// The contract for data that a copy overwrites: it is saved, and comes back where ours would leave.
import { canonical, type Data, filterKeys, isLegal, type Thing, theirData } from './thing.ts';

/** Of somebody's keys, those that would not survive if the object came to hold `data`. */
export function lostKeys(theirs: Data, data: Data) {
  const lost = filterKeys(theirs, (key) => theirs[key] !== data[key]);
  return Object.keys(lost).length > 0 ? lost : undefined;
}

/** `copy` as it is once `lost` is saved, and saved keys have taken the place of those that a merge gives up. */
export function withSaved(copy: Thing, before: Thing | undefined, lost: Data | undefined): Thing {
  if (!before) return copy;
  // What was saved earlier for the same key stays in its own object, and is not put back.
  const earlier = Object.keys(lost ?? {}).some((key) => key in (before.saved?.data ?? {})) ? undefined : before.saved;
  const isFreed = (key: string) => copy.merged === true && key in before.data && !(key in copy.data);
  const data = { ...filterKeys(earlier?.data, (key) => !isFreed(key)), ...lost };
  const back = filterKeys(earlier?.data, isFreed);
  const isSpent = !lost && Object.keys(data).length === 0 && (!earlier || Object.keys(back).length > 0);
  const isReplaced = before.type !== copy.type || canonical(before.data) !== canonical(copy.data);
  const { type, immutable } = earlier ?? {
    type: before.type,
    immutable: (isReplaced && before.immutable) || undefined,
  };
  return { ...copy, data: { ...copy.data, ...back }, saved: isSpent ? undefined : { type, immutable, data } };
}

/** What may become of `rest`, the object without all that is ours. Empty if nothing was saved, or it cannot be put back. */
export function restored(thing: Thing, rest: Thing): (Thing | undefined)[] {
  const { saved } = thing;
  if (!saved) return [];
  if (thing.joined || Object.keys(theirData(thing)).length > 0) {
    const joined = { ...rest, data: { ...saved.data, ...rest.data } };
    return thing.immutable || !isLegal(joined) ? [] : [joined];
  }
  const whole = { ...rest, ...saved };
  const original = isLegal(whole) ? whole : { ...whole, type: 'Opaque' };
  // A replacement leaves the place empty for a moment.
  return thing.immutable || thing.type !== original.type ? [original, undefined] : [original];
}
