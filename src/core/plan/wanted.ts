import { isDeepStrictEqual } from 'node:util';
import type { Intent } from '../../shared/api/intent.ts';
import type { Labels } from '../../shared/kube/objects.ts';
import type { Payload } from '../content/payload.ts';
import { type Marks, marksFor } from './marks.ts';
import type { ObservedObject } from './observed.ts';

/** One content for one spec, ready to be compared with many targets. */
export interface Wanted {
  payload: Payload;
  inherited: Labels;
  marks: Marks;
  /** Versions of copies that have been found in sync. With it, a pass for one damaged copy compares only that one. */
  inSync: WeakSet<ObservedObject>;
}

const known = new WeakMap<Payload, WeakMap<Intent, Wanted>>();

/** Gives the same object for as long as the arguments are the same. */
export function wantedFrom(intent: Intent, payload: Payload, inherited: Labels): Wanted {
  const byIntent = known.get(payload) ?? new WeakMap<Intent, Wanted>();
  let wanted = byIntent.get(intent);
  if (!wanted || !isDeepStrictEqual(wanted.inherited, inherited)) {
    wanted = { payload, inherited, marks: marksFor(intent, payload, inherited), inSync: new WeakSet() };
    known.set(payload, byIntent.set(intent, wanted));
  }
  return wanted;
}
