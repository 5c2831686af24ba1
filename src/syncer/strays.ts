// Anyone can put a CR's markers on new objects, of any size and number. If the CR's own pass had to read and release
// those, a tenant could hold up another's copies for as long as it liked. So a marked object at a place where the CR is
// not known to have written is a stray. The strays in one namespace get passes of their own, in that namespace's share.
// Every object that names an absent CR is a stray too.

import { type ClusterView, isAskedFor, type Place, type PlanInputs, type State } from '../core/index.ts';
import { keyOf } from '../shared/api/address.ts';
import type { Caches } from './cache/caches.ts';
import type { Requests } from './requests.ts';
import type { Resource } from './resource.ts';

/** In one namespace. Nothing tells an earlier leader's copy from a forged one, so further ones count as strays. */
const MOST_FROM_BEFORE = 8;

/** Whether the CR follows the place, or its spec asks for a copy there. */
export function isWanted(interests: Caches['interests'], inputs: PlanInputs, place: Place): boolean {
  return interests.includes(keyOf(inputs.intent.owner), place.key) || isAskedFor(inputs, place);
}

/** Tells one CR's copies from its strays. */
export class StraySorter {
  /** Whether a pass has seen every object that names the CR. From then on, each of its copies is among its interests. */
  private hasSeenAll = false;

  constructor(
    private readonly caches: Pick<Caches, 'ledger' | 'interests'>,
    private readonly requests: Pick<Requests, 'computeEach' | 'tenant'>,
  ) {}

  /**
   * Sets the strays apart, and resolves to the keys of the other copies outside the targets. The caller must add those
   * to the CR's interests.
   */
  async sort(
    { status }: Resource,
    inputs: PlanInputs,
    state: State | undefined,
    targets: ReadonlyMap<string, Place>,
  ): Promise<string[]> {
    const { intent, view } = inputs;
    const { ledger, interests } = this.caches;
    const { key: ownerKey } = this.requests.tenant;
    const isSameSpec =
      status.observedGeneration === intent.generation &&
      state?.rollout.reachHash === view.cache.hashesOf(intent).reachHash &&
      !state.rollout.isDropping;
    const outside = [...view.copiesOf(ownerKey)].filter(({ key }) => !targets.has(key));
    const names = new Set(outside.length > 0 ? [intent.output, ...intent.reach.globs].map(({ name }) => name) : []);
    // An earlier leader may have left a copy anywhere under a former spec, or in a namespace that is no longer picked.
    const taken = new Map<string, number>();
    const mayBeFromBefore = ({ namespace, name }: Place): boolean => {
      if (this.hasSeenAll || (isSameSpec && !names.has(name))) return false;
      const count = (taken.get(namespace) ?? 0) + 1;
      taken.set(namespace, count);
      return count <= MOST_FROM_BEFORE;
    };
    for (const place of targets.values()) ledger.uncharge(place);
    const leftovers: string[] = [];
    await this.requests.computeEach(outside, (place) => {
      if (!ledger.keepOutsideTargets(place, ownerKey)) return;
      if (isWanted(interests, inputs, place) || mayBeFromBefore(place)) leftovers.push(place.key);
      else ledger.setStray(place.key, ownerKey, true);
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

  /** For a CR that is being deleted, and so writes no new copy. */
  sortOnDeletion(): void {
    const { ledger, interests } = this.caches;
    const { key: ownerKey } = this.requests.tenant;
    const places = [...ledger.copiesOf(ownerKey)];
    if (!this.hasSeenAll)
      interests.add(
        ownerKey,
        places.map(({ key }) => key),
      );
    this.hasSeenAll = true;
    for (const { key } of places) if (!interests.includes(ownerKey, key)) ledger.setStray(key, ownerKey, true);
  }
}
