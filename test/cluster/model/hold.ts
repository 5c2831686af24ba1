// The values of the hold annotation. The model has no clock: a hold either outlasts the test, or counts as over.

export const LASTING_HOLDS = ['indefinitely', '2999-01-01T00:00:00Z', '2999-01-01T02:00:00+02:00'];

const PAST = '2001-01-01T00:00:00Z';
/** Runs out by itself. Until then, a syncer that honours it looks like one that is slow, which the model allows. */
const BRIEF = 'for a moment';
const MOMENT_MS = 700;

export const ENDING_HOLDS = [PAST, BRIEF];

export const isHeld = (thing?: { hold?: string }) => LASTING_HOLDS.includes(thing?.hold ?? '');

/** The model's name for an annotation's value. */
export const holdOf = (value?: string) => ([undefined, PAST, ...LASTING_HOLDS].includes(value) ? value : BRIEF);

/** The annotation's value for a hold, given the one that it has now. */
export function holdValue(hold?: string, present?: string) {
  if (hold === holdOf(present)) return present;
  return hold === BRIEF ? new Date(Date.now() + MOMENT_MS).toISOString() : hold;
}
