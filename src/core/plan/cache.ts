import { isDeepStrictEqual } from 'node:util';
import type { Intent } from '../../shared/api/intent.ts';
import { type Steps } from '../../shared/api/steps.ts';
import { TargetFinder } from '../../shared/api/targets.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import type { Policy } from '../../shared/settings.ts';
import type { Bundled } from '../compose/bundle.ts';
import { type Composition, compose } from '../compose/compose.ts';
import type { ReadObject } from '../compose/read.ts';
import { ANY_NAMESPACE, type CopyContent, type Payload } from '../content/payload.ts';
import type { RevisionKey } from '../content/revision-key.ts';
import { checkContent, type Validity } from '../content/validity.ts';
import { type SpecHashes, specHashes } from '../hashes.ts';
import type { Claim } from './claim.ts';
import { findInherited, type GivenMetadata, givenMetadata, type Inherited } from './copy-metadata.ts';
import type { ObservedKeys } from './keys.ts';
import { type Marks, marksFor } from './marks.ts';
import type { ObservedObject } from './observed.ts';
import type { Explanation } from './verdict.ts';
import { nextOpening } from './windows.ts';

/** The keys of an object that are not ours to remove, as they stand to the wanted content. */
export interface OthersKeys {
  exist: boolean;
  /** Those for which we want another value. */
  clashes: readonly string[];
  /** Those that we do not want at all. */
  keep: ReadonlySet<string>;
  /** Whether an admission webhook added all that are kept. */
  areAllAdded: boolean;
}

/** One content for one spec, ready to be compared with many targets. */
export interface Wanted {
  payload: CopyContent;
  inherited: Inherited;
  marks: Marks;
  /** Versions of copies that have been found in sync. With it, a pass for one damaged copy compares only that one. */
  inSync: WeakSet<ObservedObject>;
  othersKeys: WeakMap<ObservedKeys, Partial<Record<Claim['by'], OthersKeys>>>;
}

/** A result, and what it was worked out from. */
interface Memo<Value> {
  from: readonly unknown[];
  value: Value;
}

function isFrom<Value>(memo: Memo<Value> | undefined, from: readonly unknown[]): memo is Memo<Value> {
  return memo?.from.length === from.length && memo.from.every((each, index) => each === from[index]);
}

interface OfSpec {
  hashes?: SpecHashes;
  window?: { askedAt: number; opensAt: number };
  inherited?: Memo<Inherited>;
  composed?: Memo<Composition | Explanation>;
  given?: Memo<GivenMetadata>;
  wanted: WeakMap<CopyContent, Wanted>;
  validity?: { checksum: string; value: Validity };
}

/** What planning has worked out before. It only saves time, and an entry goes with the objects that it is about. */
export class PlanCache {
  private readonly finders = new WeakMap<Intent, TargetFinder>();

  constructor(private readonly specs: WeakMap<Intent, OfSpec> = new WeakMap()) {}

  /** For a view that shows other namespaces. It shares all that does not depend on them. */
  forOtherNamespaces(): PlanCache {
    return new PlanCache(this.specs);
  }

  hashesOf(intent: Intent): SpecHashes {
    return (this.of(intent).hashes ??= specHashes(intent));
  }

  targetsOf(intent: Intent, policy: Policy): TargetFinder {
    const finder = this.finders.get(intent) ?? new TargetFinder(intent, policy);
    this.finders.set(intent, finder);
    return finder;
  }

  /** When a window is next open, or a past time if one is. Time zones are slow, and windows open and close on the minute. */
  nextWindow(intent: Intent, now: number): number {
    const known = this.of(intent);
    const minute = now - (now % 60_000);
    if (!known.window || minute < known.window.askedAt || minute > known.window.opensAt) {
      const opensAt = Math.min(...intent.strategy.windows.map((window) => nextOpening(window, minute)));
      known.window = { askedAt: minute, opensAt };
    }
    return known.window.opensAt;
  }

  /** Gives the same object for as long as the same is inherited. */
  *findInherited(intent: Intent, sources: readonly Metadata[]): Steps<Inherited> {
    const known = this.of(intent);
    const before = known.inherited?.value;
    if (isFrom(known.inherited, sources)) return known.inherited.value;
    const found = yield* findInherited(sources, intent);
    known.inherited = { from: sources, value: before && isDeepStrictEqual(before, found) ? before : found };
    return known.inherited.value;
  }

  *compose(
    intent: Intent,
    read: readonly ReadObject[],
    certificates: readonly Bundled[],
  ): Steps<Composition | Explanation> {
    const known = this.of(intent);
    const from = [
      ...read.flatMap(({ source, document }) => [source, document]),
      ...certificates.flatMap(({ key, fingerprint }) => [key, fingerprint]),
    ];
    if (!isFrom(known.composed, from)) known.composed = { from, value: yield* compose(intent, read, certificates) };
    return known.composed.value;
  }

  *checkContent(intent: Intent, payload: Payload): Steps<Validity> {
    const known = this.of(intent);
    const { checksum } = payload;
    if (known.validity?.checksum !== checksum)
      known.validity = {
        checksum,
        value: yield* checkContent(payload.in(ANY_NAMESPACE).whole(), intent.contentChecks),
      };
    return known.validity.value;
  }

  /** Gives the same object for as long as the arguments are the same. */
  wantedFrom(intent: Intent, payload: CopyContent, inherited: Inherited, key: RevisionKey | undefined): Wanted {
    const known = this.of(intent);
    let wanted = known.wanted.get(payload);
    if (wanted?.inherited !== inherited) {
      if (!isFrom(known.given, [inherited]))
        known.given = { from: [inherited], value: givenMetadata(intent, inherited) };
      const marks = marksFor(intent, payload, known.given.value, key);
      wanted = { payload, inherited, marks, inSync: new WeakSet(), othersKeys: new WeakMap() };
      known.wanted.set(payload, wanted);
    }
    return wanted;
  }

  private of(intent: Intent): OfSpec {
    const known = this.specs.get(intent) ?? { wanted: new WeakMap() };
    this.specs.set(intent, known);
    return known;
  }
}
