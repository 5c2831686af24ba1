// Claims room in the memory quotas for one CR's targets and selected sources. Other tenants decide how much room is
// left, so a CR that cannot grow keeps the targets that it has, and only the new targets wait.

import type { ClusterView, Place } from '../../core/index.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { namedSources } from '../../shared/api/sources.ts';
import type { Target } from '../../shared/api/targets.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { Caches } from '../cache/caches.ts';
import { wasRefusedRoom } from '../cache/custom-resources.ts';
import { TooEarly } from '../early-pass.ts';
import { Refusal } from '../requests.ts';
import { type Resource, Superseded } from '../resource.ts';
import type { StraySorter } from '../strays.ts';

export class TooManyTargets extends Refusal {
  constructor() {
    const remedy = "narrow this CR or another, or raise the syncer's memory limit";
    super(
      'TooManyTargets',
      `the CRs in this namespace have all the targets and sources that the syncer has memory for; ${remedy}`,
    );
  }
}

function selectedAmong(sourceKeys: readonly string[], intent: Intent): number {
  return Math.max(0, sourceKeys.length - namedSources(intent).length);
}

/** Hides the objects at the waiting targets too, or they would be removed as copies at dropped targets. */
export function withWaiting(waitingTargets: ReadonlyMap<string, Target>, view: ClusterView): ClusterView {
  if (waitingTargets.size === 0) return view;
  const others = (places: Iterable<Place>): Place[] => [...places].filter(({ key }) => !waitingTargets.has(key));
  return {
    ...view,
    waitingTargets,
    copiesOf: (ownerKey) => others(view.copiesOf(ownerKey)),
    annotatedWith: (request) => others(view.annotatedWith?.(request) ?? []),
  };
}

export class Claims {
  private selected = 0;

  constructor(
    private readonly caches: Pick<
      Caches,
      'quotas' | 'resources' | 'interests' | 'selections' | 'ledger' | 'isComplete'
    >,
    private readonly tenant: Tenant,
    private readonly strays: Pick<StraySorter, 'hasSeenAll'>,
    /** Whether every CR that an earlier leader served has had a pass in which to claim its room again. */
    private readonly haveOthersClaimed: () => boolean,
  ) {}

  /**
   * Moves the targets for which there is no room from `targets` to the result. Throws TooManyTargets if the CR can keep
   * none. Takes the source selectors to match what the status lists.
   */
  beforeReading({ status }: Resource, intent: Intent, targets: Map<string, Target>): Map<string, Target> {
    const { caches, tenant } = this;
    const { quotas, resources, interests, ledger } = caches;
    const { hasSeenAll } = this.strays;
    const summary = resources.all.get(tenant.key);
    if (summary?.hasRoomForSources === false) throw new TooManyTargets();
    this.selected = selectedAmong(summary?.sourceKeys ?? [], intent);
    const servedBefore = hasSeenAll || !summary || wasRefusedRoom(summary.status) ? 0 : (status.targetCount ?? 0);
    const claim = (isRenewal: boolean): boolean => quotas.claimTargets(tenant, targets, this.selected, isRenewal);

    const waiting = new Map<string, Target>();
    const mayGrow = summary?.status.reasons.Degraded !== 'MemoryQuotaExceeded' || this.haveOthersClaimed();
    if (mayGrow && claim(targets.size <= servedBefore)) return waiting;

    // The search for targets ends early past this number, and the targets that it missed would count as dropped.
    const own = [...targets.values()].filter(({ pulled }) => !pulled);
    if (own.length > quotas.mostTargets) throw new TooManyTargets();
    // Only its copies tell which targets a CR had under an earlier leader.
    if (!caches.isComplete) throw new TooEarly();
    const copies = new Set([...(hasSeenAll ? [] : ledger.copiesOf(tenant.key))].map(({ key }) => key));
    for (const target of own) {
      if (copies.has(target.key) || interests.includes(tenant.key, target.key)) continue;
      targets.delete(target.key);
      waiting.set(target.key, target);
    }
    if ((waiting.size > 0 && waiting.size === own.length) || !claim(servedBefore > 0)) throw new TooManyTargets();
    return waiting;
  }

  /** For a pass on part of the targets. Without room for the new ones, a whole pass must take its place. */
  addNewAmong(targets: ReadonlyMap<string, Target>): void {
    const { caches, tenant } = this;
    const added = [...targets.values()].filter(({ key }) => !caches.interests.includes(tenant.key, key));
    if (!caches.quotas.claimMoreTargets(tenant, added)) throw new Superseded();
  }

  /** If the selectors matched more than there is room for, stops following every source that was `read`. */
  afterReading(intent: Intent, targets: ReadonlyMap<string, Target>, read: readonly string[]): void {
    const { caches, tenant } = this;
    const selected = selectedAmong(read, intent);
    if (selected <= this.selected || caches.quotas.claimTargets(tenant, targets, selected)) return;
    const kept = new Set(caches.interests.addressesOf(tenant.key));
    for (const key of read) kept.delete(key);
    caches.interests.replace(tenant.key, kept);
    caches.selections.forget(tenant.key);
    throw new TooManyTargets();
  }
}
