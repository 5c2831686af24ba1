// Anyone can put a CR's markers on new objects, of any size and number. If the CR's own pass had to read and release
// those, a tenant could hold up another's copies for as long as it liked. So a marked object at a place where the CR is
// not known to have written is a stray. The strays in one namespace get passes of their own, in that namespace's share.
// Every object that names an absent CR is a stray too.

import {
  type ClusterView,
  isAskedFor,
  type Place,
  type PlanInputs,
  requestsFor,
  showsNoLeftovers,
} from '../core/index.ts';
import { keyOf } from '../shared/api/address.ts';
import type { Intent } from '../shared/api/intent.ts';
import type { Status } from '../shared/api/status.ts';
import { mayPullIn } from '../shared/api/targets.ts';
import type { Caches } from './cache/caches.ts';
import type { Requests } from './requests.ts';

/** In one namespace. Nothing tells an earlier leader's copy from a forged one, so further ones count as strays. */
const MOST_FROM_BEFORE = 8;

/**
 * Picks the copies that an earlier leader may have left: anywhere under a former spec, or else in a namespace that is no
 * longer picked. Ask once about each place.
 */
function fromEarlierLeaders(intent: Intent, status: Status): (place: Place) => boolean {
  const names =
    showsNoLeftovers(intent, status) && new Set([intent.output, ...intent.reach.globs].map(({ name }) => name));
  const counts = new Map<string, number>();
  return ({ namespace, name }) => {
    if (names && !names.has(name)) return false;
    const count = (counts.get(namespace) ?? 0) + 1;
    counts.set(namespace, count);
    return count <= MOST_FROM_BEFORE;
  };
}

/** Whether the CR follows the place, its spec asks for a copy there, or the object is a stub that it may fill. */
export function isWanted(
  { interests, annotations }: Pick<Caches, 'interests' | 'annotations'>,
  inputs: PlanInputs,
  place: Place,
): boolean {
  const { intent, view } = inputs;
  if (interests.includes(keyOf(intent.owner), place.key) || isAskedFor(inputs, place)) return true;
  const namespace = view.namespaces.get(place.namespace);
  const asks = requestsFor(intent).some((request) => annotations.requestsAt(place.key).includes(request));
  return asks && namespace !== undefined && mayPullIn(intent, namespace, view.policy);
}

/** Tells one CR's copies from its strays. */
export class StraySorter {
  /** Whether a pass has seen every object that names the CR. From then on, each of its copies is among its interests. */
  private hasSeenAll = false;
  /** The strays that were there before that pass, and so may be real copies. */
  private readonly doubtful = new Set<string>();

  constructor(
    private readonly caches: Pick<Caches, 'ledger' | 'interests' | 'annotations' | 'quotas'>,
    private readonly requests: Pick<Requests, 'computeEach' | 'tenant'>,
  ) {}

  /**
   * Sets the strays apart, and resolves to the keys of the other copies outside the targets. The caller must add those
   * to the CR's interests.
   */
  async sort(inputs: PlanInputs, status: Status, targets: ReadonlyMap<string, Place>): Promise<string[]> {
    const { ledger, interests, quotas } = this.caches;
    const { tenant } = this.requests;
    for (const place of targets.values()) ledger.uncharge(place);
    const outside = [...inputs.view.copiesOf(tenant.key)].filter(({ key }) => !targets.has(key));
    // The CR's own namespace pays for the copies that the CR has dropped, so that a full namespace cannot hide one.
    const isFollowed = ({ key }: Place): boolean => interests.includes(tenant.key, key);
    const hasRoom = quotas.claimLeftovers(tenant, outside.filter(isFollowed));
    if (outside.length === 0) return [];

    const mayBeFromBefore = this.hasSeenAll ? undefined : fromEarlierLeaders(inputs.intent, status);
    const leftovers: string[] = [];
    await this.requests.computeEach(outside, (place) => {
      if (!(hasRoom && isFollowed(place)) && !ledger.keepOutsideTargets(place, tenant.key)) return;
      if (isWanted(this.caches, inputs, place) || mayBeFromBefore?.(place)) leftovers.push(place.key);
      else {
        ledger.setStray(place.key, tenant.key, true);
        if (mayBeFromBefore) this.doubtful.add(place.key);
      }
    });
    return leftovers;
  }

  /** Hides the objects that have turned up since `sort`. Each has queued another pass. */
  withSortedOnly(view: ClusterView): ClusterView {
    const { interests } = this.caches;
    const copiesOf = (ownerKey: string): Place[] =>
      [...view.copiesOf(ownerKey)].filter(({ key }) => interests.includes(ownerKey, key));
    return { ...view, copiesOf };
  }

  /** Call it once a whole pass, which began with complete caches, has replaced the CR's interests. */
  noteWholePass(): void {
    this.hasSeenAll = true;
  }

  /** For a CR that does not exist. */
  setAllApart(): void {
    const { ledger } = this.caches;
    const { key: ownerKey } = this.requests.tenant;
    for (const { key } of ledger.copiesOf(ownerKey)) ledger.setStray(key, ownerKey, true);
  }

  /** For a CR that is being deleted, and so writes no new copy. The deletion waits for all that may be a real copy. */
  sortOnDeletion(): void {
    const { ledger, interests } = this.caches;
    const { key: ownerKey } = this.requests.tenant;
    const places = [...ledger.copiesOf(ownerKey)];
    interests.add(
      ownerKey,
      places.flatMap(({ key }) => (!this.hasSeenAll || this.doubtful.has(key) ? key : [])),
    );
    this.hasSeenAll = true;
    for (const { key } of places) if (!interests.includes(ownerKey, key)) ledger.setStray(key, ownerKey, true);
  }
}
