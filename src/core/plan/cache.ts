import { isDeepStrictEqual } from 'node:util';
import type { Intent } from '../../shared/api/intent.ts';
import { JobOutcome, TooCostly } from '../../shared/api/job.ts';
import type { PublicRoots } from '../../shared/api/public-roots.ts';
import { TargetFinder } from '../../shared/api/targets.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import type { Policy } from '../../shared/settings.ts';
import type { Bundled } from '../compose/bundle.ts';
import {
  BUILD_CONTENT,
  type BuildInput,
  type Built,
  buildInputOf,
  type Composition,
  compositionOf,
  dropTimes,
  isCheapToBuild,
  plainCopy,
} from '../compose/compose.ts';
import type { ReadObject } from '../compose/read.ts';
import { ANY_NAMESPACE, type CopyContent, type Payload } from '../content/payload.ts';
import type { RevisionKey } from '../content/revision-key.ts';
import { CHECK_CONTENT, type Checked, isCheapToCheck, type Validity } from '../content/validity.ts';
import { type SpecHashes, specHashes } from '../hashes.ts';
import type { Claim } from './claim.ts';
import {
  type GivenMetadata,
  givenMetadata,
  type Inheritance,
  type Inherited,
  inheritanceOf,
  inheritedFrom,
  isCheapToPick,
  PICK_INHERITED,
} from './copy-metadata.ts';
import type { ObservedKeys } from './keys.ts';
import { type Marks, marksFor } from './marks.ts';
import type { ObservedObject } from './observed.ts';
import type { Explanation } from './verdict.ts';
import { nextOpening } from './windows.ts';

/** An object's keys that are not ours to remove, compared with the wanted content. */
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
  /** The versions of copies that were found in sync, so that a pass for one damaged copy compares only that copy. */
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

/**
 * One decision can ask about three contents: the sources', the same before a revocation, and a stored revision. A
 * smaller cache would evict one result while the decision waits for the job of another.
 */
const MOST_CONTENTS = 3;

function recall<Value>(known: Map<string, Value>, key: string, make: () => Value): Value {
  const value = known.get(key) ?? make();
  known.delete(key);
  known.set(key, value);
  for (const oldest of [...known.keys()].slice(0, -MOST_CONTENTS)) known.delete(oldest);
  return value;
}

function tooCostly(work: string, { message }: TooCostly, remedy: string): Explanation {
  return { reason: 'TooCostly', message: `${work} ${message}; ${remedy}` };
}

interface Composing {
  built: JobOutcome<BuildInput, Built | Explanation>;
  composition: Composition | undefined;
  /** The same without the certificates that have expired by this time. */
  pruned?: Composing & { expiredBy: number };
}

interface OfSpec {
  hashes?: SpecHashes;
  window?: { askedAt: number; opensAt: number };
  picked?: Memo<JobOutcome<Inheritance, Inheritance['keys']>>;
  inherited?: Memo<Inherited>;
  /** By the certificates that are retained. */
  composed?: Memo<Map<string, Composing>>;
  given?: Memo<GivenMetadata>;
  wanted: WeakMap<CopyContent, Wanted>;
  /** By checksum. */
  validity: Map<string, JobOutcome<Checked, Validity>>;
}

/** What planning and its jobs have worked out before. An entry goes with the objects that it is about. */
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

  forgetTargets(intent: Intent): void {
    this.finders.delete(intent);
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
  findInherited(intent: Intent, sources: readonly Metadata[], policy: Policy): Inherited | Explanation {
    const known = this.of(intent);
    if (isFrom(known.inherited, sources)) return known.inherited.value;
    if (!isFrom(known.picked, sources))
      known.picked = { from: sources, value: new JobOutcome(PICK_INHERITED, isCheapToPick) };
    const picked = known.picked.value.get(() => inheritanceOf(sources, intent), policy);
    if (picked instanceof TooCostly)
      return tooCostly("matching spec.copyMetadata against the source's metadata", picked, 'use fewer globs');
    const [before, found] = [(known.inherited as Memo<Inherited> | undefined)?.value, inheritedFrom(sources, picked)];
    known.inherited = { from: sources, value: before && isDeepStrictEqual(before, found) ? before : found };
    return known.inherited.value;
  }

  /** `certificates` stay in their bundles even if no source has them. */
  compose(
    intent: Intent,
    read: readonly ReadObject[],
    certificates: readonly Bundled[],
    policy: Policy,
    { roots, now = Number.NEGATIVE_INFINITY }: { roots?: PublicRoots | undefined; now?: number | undefined } = {},
  ): Composition | Explanation {
    const known = this.of(intent);
    const from = [roots, ...read.flatMap(({ source, document }) => [source, document])];
    if (!isFrom(known.composed, from)) known.composed = { from, value: new Map() };
    const retained = certificates.map(({ key, fingerprint }) => `${key} ${fingerprint}`).join();
    const composing = recall(
      known.composed.value,
      retained,
      (): Composing => ({
        built: new JobOutcome(BUILD_CONTENT, isCheapToBuild),
        composition: plainCopy(intent, read),
      }),
    );
    const resultOf = (memo: Composing, expiredBy?: number): Composition | Explanation => {
      if (memo.composition) return memo.composition;
      const inputOf = (): BuildInput => ({
        ...buildInputOf(intent, read, certificates),
        publicRoots: roots?.pem,
        expiredBy,
      });
      const built = memo.built.get(inputOf, policy);
      if (built instanceof TooCostly)
        return tooCostly('building the copy', built, 'simplify spec.output, or make its sources smaller');
      return 'reason' in built ? built : (memo.composition = { ...compositionOf(built), publicRoots: roots?.version });
    };
    const whole = resultOf(composing);
    const past = 'reason' in whole ? [] : dropTimes(whole, intent).filter((time) => time <= now);
    if (past.length === 0) return whole;
    // The job gets the latest expiry and not the clock's time, so that its input stays the same until the next expiry.
    const expiredBy = Math.max(...past);
    if (composing.pruned?.expiredBy !== expiredBy)
      composing.pruned = { expiredBy, built: new JobOutcome(BUILD_CONTENT, isCheapToBuild), composition: undefined };
    return resultOf(composing.pruned, expiredBy);
  }

  checkContent(intent: Intent, payload: Payload, policy: Policy): Validity | Explanation {
    const checked = (): Checked => {
      const { type, entries } = payload.in(ANY_NAMESPACE).whole();
      return { content: { type, entries }, checks: intent.contentChecks };
    };
    const outcome = recall(
      this.of(intent).validity,
      payload.checksum,
      () => new JobOutcome(CHECK_CONTENT, isCheapToCheck),
    );
    const validity = outcome.get(checked, policy);
    return validity instanceof TooCostly
      ? tooCostly('checking the content', validity, 'make the source smaller, or change spec.contentChecks')
      : validity;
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
    const known = this.specs.get(intent) ?? { wanted: new WeakMap(), validity: new Map() };
    this.specs.set(intent, known);
    return known;
  }
}
