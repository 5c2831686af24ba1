import { isDeepStrictEqual } from 'node:util';
import type { Intent } from '../../shared/api/intent.ts';
import type { Picks } from '../../shared/api/targets.ts';
import type { Payload } from '../content/payload.ts';
import { type SpecHashes, specHashes } from '../hashes.ts';
import { type Inherited, type Marks, marksFor } from './marks.ts';
import type { ObservedObject } from './observed.ts';

/** One content for one spec, ready to be compared with many targets. */
export interface Wanted {
  payload: Payload;
  inherited: Inherited;
  marks: Marks;
  /** Versions of copies that have been found in sync. With it, a pass for one damaged copy compares only that one. */
  inSync: WeakSet<ObservedObject>;
}

/** What planning has worked out before. It only saves time, and an entry goes with the objects that it is about. */
export class PlanCache {
  readonly picks: Picks = new WeakMap();
  private readonly wanted = new WeakMap<Payload, WeakMap<Intent, Wanted>>();

  private readonly hashes = new WeakMap<Intent, SpecHashes>();

  hashesOf(intent: Intent): SpecHashes {
    const hashes = this.hashes.get(intent) ?? specHashes(intent);
    this.hashes.set(intent, hashes);
    return hashes;
  }

  /** Gives the same object for as long as the arguments are the same. */
  wantedFrom(intent: Intent, payload: Payload, inherited: Inherited): Wanted {
    const byIntent = this.wanted.get(payload) ?? new WeakMap<Intent, Wanted>();
    let wanted = byIntent.get(intent);
    if (!wanted || !isDeepStrictEqual(wanted.inherited, inherited)) {
      wanted = { payload, inherited, marks: marksFor(intent, payload, inherited), inSync: new WeakSet() };
      this.wanted.set(payload, byIntent.set(intent, wanted));
    }
    return wanted;
  }
}
