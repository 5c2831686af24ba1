// The syncer's planner, run on the user's reads.

import { planCleanUp } from '../../core/plan/leftover.ts';
import { plan as makePlan } from '../../core/plan/plan.ts';
import { type SourceContent, unknownContent } from '../../core/plan/source.ts';
import { isUnread, type Place, type Plan } from '../../core/plan/verdict.ts';
import { describe, keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { ACCEPT_FROM } from '../../shared/api/markers.ts';
import { listSome } from '../../shared/api/names.ts';
import { namespaceOf, picksNamespaces, resolveTargets } from '../../shared/api/targets.ts';
import { hasCode, tolerate } from '../../shared/kube/api-error.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import { readSupply } from '../../syncer/revisions/supply.ts';
import type { Snapshot } from './snapshot.ts';

export const FORBIDDEN = 'Forbidden';

export interface Survey {
  supply: SourceContent;
  /** A verdict that is still `read` could not be reached with the user's rights. */
  plan: Plan;
  /** How the user's rights fell short. With any, the plan is incomplete. */
  gaps: string[];
}

export interface Focus {
  /** The stored spec, whose targets are where to look for copies that the user may not list. */
  previous?: Intent | undefined;
  /** Reads only this place. */
  only?: Place | undefined;
  /** The CR is being deleted. */
  leaving?: boolean;
}

export async function supplyFor(snapshot: Snapshot, intent: Intent): Promise<SourceContent> {
  const { policy, resources } = snapshot;
  const supply = await readSupply(snapshot, intent, resources.get(keyOf(intent.owner))?.object.status?.rollout).catch(
    tolerate(403),
  );
  if (supply) return supply;
  const mayReadSource = await snapshot.readDocument(intent.source).then(() => true, tolerate(403));
  const refused = mayReadSource
    ? `the stored revision, a Secret in ${policy.productNamespace}`
    : describe(intent.source);
  return unknownContent({ reason: FORBIDDEN, message: `you may not get ${refused}` });
}

/** Returns the namespaces that the user may not get. These are taken to exist and to consent. */
async function readNamespaces({ cluster, namespaces }: Snapshot, names: readonly string[]): Promise<string[]> {
  const refused: string[] = [];
  const read = async (name: string): Promise<void> => {
    try {
      const object = await cluster.client.get(RESOURCES.Namespace, { name }, { metadataOnly: true });
      if (object) namespaces.set(name, namespaceOf(object.metadata));
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      namespaces.set(name, namespaceOf({ name, annotations: { [ACCEPT_FROM]: '*' } }));
      refused.push(name);
    }
  };
  await Promise.all([...new Set(names)].filter((name) => !namespaces.has(name)).map(read));
  return refused.sort();
}

export async function survey(snapshot: Snapshot, intent: Intent, focus: Focus = {}): Promise<Survey> {
  const { namespaces, policy, unlisted } = snapshot;
  const { previous, only, leaving } = focus;
  const gaps: string[] = [];
  const isBlind = unlisted.has('Namespace') && [intent, previous].some((each) => each && picksNamespaces(each));
  if (isBlind) gaps.push('you may not list namespaces, so the targets of selectors and globs are unknown');
  if (unlisted.has('Namespace')) {
    const named = only ? [only] : [...intent.reach.named, ...(previous?.reach.named ?? [])];
    const refused = await readNamespaces(
      snapshot,
      named.map(({ namespace }) => namespace),
    );
    if (refused.length > 0) gaps.push(`you may not get the namespaces ${listSome(refused)}`);
  }

  const supply = await supplyFor(snapshot, intent);
  const isUnsupplied = supply.obstacle?.reason === FORBIDDEN;
  if (isUnsupplied) gaps.push(supply.lookup.message);
  const look = (): Plan => {
    const inputs = { intent, view: snapshot, now: Date.now() };
    if (leaving) return { targets: [], leftovers: planCleanUp(inputs) };
    const { targets, leftovers } = makePlan(inputs, supply);
    return {
      targets: targets.map((each) =>
        isUnsupplied && !each.place.unreachable ? { action: 'read', place: each.place } : each,
      ),
      // A copy in a namespace that cannot be seen would pass for one that is no longer wanted.
      leftovers: leftovers.filter(({ place }) => !unlisted.has('Namespace') || namespaces.has(place.namespace)),
    };
  };
  const isWanted = ({ key }: Place): boolean => only === undefined || only.key === key;
  const unreadIn = ({ targets, leftovers }: Plan): Place[] =>
    [...(isUnsupplied ? [] : targets), ...leftovers]
      .flatMap((each) => (isUnread(each) ? each.place : []))
      .filter(isWanted);

  const former = previous && unlisted.has(previous.source.kind) ? resolveTargets(previous, namespaces, policy) : [];
  const formerPlaces = [...former.values()].filter(isWanted);
  await Promise.all([...unreadIn(look()), ...formerPlaces].map((place) => snapshot.inspect(place)));
  const plan = look();
  const unread = new Map(
    [...unreadIn(plan), ...formerPlaces].flatMap((place) => (snapshot.objectAt(place.key) ? [] : [[place.key, place]])),
  );
  if (unread.size > 0) gaps.push(`you may not get ${listSome([...unread.values()].map(describe))}`);
  return { supply, plan, gaps };
}
