// The CRs that take over from one source's annotations. The syncer's planner is asked what each would do.

import { changedKeys, declare, isWrite, type Verdict } from '../../core/index.ts';
import { describe } from '../../shared/api/address.ts';
import { isGlob } from '../../shared/api/glob.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { sharedResource } from '../../shared/api/kinds/shared-resource.ts';
import { listSome } from '../../shared/api/names.ts';
import { describeProblem } from '../../shared/api/schema.ts';
import { resolveTargets, type Target } from '../../shared/api/targets.ts';
import { readPlan } from '../cluster/observe.ts';
import type { Snapshot } from '../cluster/snapshot.ts';
import { includes } from './audience.ts';
import type { Copy, Source, Warn } from './census.ts';
import { type Draft, freeName, manifestOf } from './draft.ts';

/** Whether the source, and not only the copy's own annotations, says that the data belongs there. */
export function isSanctioned({ place, tool, pulls }: Copy, source: Source, { namespaces }: Snapshot): boolean {
  const [sharing, namespace] = [source.sharings.get(tool), namespaces.get(place.namespace)];
  if (!sharing || !namespace || namespace.terminating) return false;
  const isPushed = place.name === source.place.name && includes(sharing.pushesTo, namespace);
  return isPushed || (pulls && (sharing.mayPull?.(place.namespace) ?? false));
}

function intentOf(snapshot: Snapshot, draft: Draft, warn: Warn): Intent | undefined {
  if (draft.targets.length === 0 && !draft.selector) return undefined;
  const { intent, problems } = declare(sharedResource, manifestOf(draft, freeName(snapshot, draft)), snapshot.policy);
  if (!intent) warn(draft.source, `no valid CR can be made for it: ${listSome(problems.map(describeProblem))}`);
  return intent;
}

/** The tool's patterns, and by name each copy that they do not reach: one that pulls, or one in an excluded namespace. */
function firstDraft(
  snapshot: Snapshot,
  { place, pushesTo, sharings }: Source,
  copies: readonly Copy[],
  warn: Warn,
): Draft {
  const { namespaces, policy } = snapshot;
  const isBarred = (namespace: string): boolean =>
    namespace === place.namespace || namespace === policy.productNamespace;
  const draft: Draft = {
    source: place,
    targets: pushesTo.patterns.filter((each) => !isBarred(each)).map((namespace) => ({ namespace })),
    selector: pushesTo.selector,
    overwrite: copies.length > 0,
    merge: false,
    inheritLabels: [...sharings.values()].some(({ copiesLabels }) => copiesLabels),
  };
  const intent = intentOf(snapshot, draft, warn);
  const reached = intent ? resolveTargets(intent, namespaces, policy) : new Map<string, Target>();
  const named = copies
    .map((copy) => copy.place)
    .filter(({ key, namespace }) => !reached.has(key) && namespace !== policy.productNamespace);

  const served = new Set([place, ...reached.values(), ...named].map(({ namespace }) => namespace));
  const passedOver = [...namespaces.values()]
    .filter((namespace) => includes(pushesTo, namespace) && !namespace.terminating && !served.has(namespace.name))
    .map(({ name }) => name);
  if (passedOver.length > 0) warn(place, `it gets no copy in the excluded namespaces ${listSome(passedOver, 5)}`);
  return { ...draft, targets: [...draft.targets, ...new Map(named.map((each) => [each.key, each])).values()] };
}

/** Whether owning the whole copy would delete it for a moment, or take keys from it. */
function isHarmful(verdict: Verdict): boolean {
  return (
    isWrite(verdict) &&
    (verdict.action === 'replace' || changedKeys(verdict).some((key) => !verdict.payload.digests.has(key)))
  );
}

/** `copies` are the sanctioned ones. No draft deletes a copy, drops a key from one, or writes over anything else. */
export async function draftTakeover(
  snapshot: Snapshot,
  source: Source,
  copies: readonly Copy[],
  warn: Warn,
): Promise<Draft[]> {
  const draft = firstDraft(snapshot, source, copies, warn);
  const intent = intentOf(snapshot, draft, warn);
  if (!intent) return [];
  const { targets: verdicts } = (await readPlan(snapshot, intent)).plan;
  const copyKeys = new Set(copies.map(({ place }) => place.key));
  const strangers = verdicts.filter((each) => isWrite(each) && each.observed && !copyKeys.has(each.place.key));
  const delicate = verdicts.filter((each) => copyKeys.has(each.place.key) && isHarmful(each));
  const exceptions = new Set([...strangers, ...delicate]);
  if (exceptions.size === 0) return [draft];

  for (const { place } of strangers)
    warn(place, `is no copy of ${describe(source.place)}, so it is left out of the targets and not overwritten`);
  for (const { place } of delicate)
    warn(place, 'has keys or a type of its own, or is immutable, so it is merged into, which never replaces it');
  const isExcepted = ({ namespace, name = source.place.name }: Draft['targets'][number]): boolean =>
    [...exceptions].some(({ place }) => place.namespace === namespace && place.name === name);
  const isPicked = ({ place }: Verdict): boolean => {
    const namespace = snapshot.namespaces.get(place.namespace);
    const wildcards = { patterns: source.pushesTo.patterns.filter(isGlob), selector: draft.selector };
    return place.name === source.place.name && namespace !== undefined && includes(wildcards, namespace);
  };
  let rest: Draft = { ...draft, targets: draft.targets.filter((each) => !isExcepted(each)) };
  if ([...exceptions].some(isPicked)) {
    warn(source.place, "a glob or selector cannot leave namespaces out, so the targets are today's namespaces only");
    rest = {
      ...draft,
      selector: undefined,
      targets: verdicts.filter((each) => !exceptions.has(each)).map(({ place }) => place),
    };
  }
  const merged = { ...draft, selector: undefined, targets: delicate.map(({ place }) => place), merge: true };
  return [rest, merged].filter((each) => intentOf(snapshot, each, warn));
}
