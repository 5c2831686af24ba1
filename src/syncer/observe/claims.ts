// Claims room in the memory quotas for one CR's targets and selected sources. Other tenants decide how much room is
// left, so a CR that cannot grow keeps the targets that it has, and only the new targets wait.

import { hasStoredReach, MEMORY_REMEDY } from '../../core/index.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { namedSources } from '../../shared/api/sources.ts';
import type { Target } from '../../shared/api/targets.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { Caches } from '../cache/caches.ts';
import { wasRefusedRoom } from '../cache/custom-resources.ts';
import { TooEarly } from '../early-pass.ts';
import { Refusal } from '../requests.ts';
import { type Resource, Superseded } from '../resource.ts';

export class TooManyTargets extends Refusal {
  constructor() {
    super(
      'TooManyTargets',
      `the CRs in this namespace have all the targets and sources that the syncer has memory for; ${MEMORY_REMEDY}`,
    );
  }
}

type Targets = ReadonlyMap<string, Target>;

interface Granted {
  served: Targets;
  /** Unset if there is room for all. */
  overQuota?: Targets;
}

/** A stub needs no claim, since it counts as an entry of its own namespace. */
function claimedAmong(targets: Targets): Target[] {
  return [...targets.values()].filter(({ pulled }) => !pulled);
}

function selectedAmong(sourceKeys: readonly string[], intent: Intent): number {
  return Math.max(0, sourceKeys.length - namedSources(intent).length);
}

export class Claims {
  /** The keys of the targets that have room. Unset until the first claim of this term. */
  private served: Set<string> | undefined;
  private selected = 0;

  constructor(
    private readonly caches: Pick<
      Caches,
      'quotas' | 'resources' | 'interests' | 'selections' | 'ledger' | 'isComplete'
    >,
    private readonly tenant: Tenant,
    /** Whether every CR that an earlier leader served has had a pass in which to claim its room again. */
    private readonly haveOthersClaimed: () => boolean,
  ) {}

  /** Takes the source selectors to match what the status lists. Throws TooManyTargets if the CR cannot be served at all. */
  claimTargets(resource: Resource, intent: Intent, targets: Targets): Granted {
    const { quotas, resources } = this.caches;
    const { targetCount = 0, overQuotaCount } = resource.status;
    const summary = resources.all.get(this.tenant.key);
    if (summary?.hasRoomForSources === false) throw new TooManyTargets();
    this.selected = selectedAmong(summary?.sourceKeys ?? [], intent);
    const renewable = this.served || !summary || wasRefusedRoom(summary.status) ? 0 : targetCount;
    const mayGrow = !overQuotaCount || this.haveOthersClaimed();
    const fits = mayGrow && quotas.claimTargets(this.tenant, targets, this.selected, targets.size <= renewable);
    const granted = fits ? { served: targets } : this.keepServed(resource, intent, targets, renewable > 0);
    this.served = new Set(claimedAmong(granted.served).map(({ key }) => key));
    return granted;
  }

  private keepServed({ status }: Resource, intent: Intent, targets: Targets, isRenewal: boolean): Granted {
    const { quotas, ledger, isComplete } = this.caches;
    // Past this number the search for targets ends early, and the targets that it missed would count as dropped.
    if (claimedAmong(targets).length > quotas.mostTargets) throw new TooManyTargets();
    // Only its copies tell which targets a CR had under an earlier leader.
    if (!this.served && !isComplete) throw new TooEarly();
    const before = this.served ?? new Set([...ledger.copiesOf(this.tenant.key)].map(({ key }) => key));
    const [served, overQuota] = [new Map<string, Target>(), new Map<string, Target>()];
    for (const [key, target] of targets) (target.pulled || before.has(key) ? served : overQuota).set(key, target);
    // An edit is carried out whole or not at all, or copies would be removed while their replacements wait.
    if (overQuota.size > 0 && !hasStoredReach(intent, status)) throw new TooManyTargets();
    // Targets that have room keep it, even if one has become unreachable and would now count for more.
    if (!quotas.claimTargets(this.tenant, served, this.selected, isRenewal) && !this.served) throw new TooManyTargets();
    return overQuota.size > 0 ? { served, overQuota } : { served };
  }

  /** For a pass on part of the targets. Throws Superseded if the new targets do not fit, so that a whole pass runs. */
  claimNewAmong(targets: Targets): Granted {
    const added = claimedAmong(targets).filter(({ key }) => !this.served?.has(key));
    if (!this.caches.quotas.claimMoreTargets(this.tenant, added)) throw new Superseded();
    for (const { key } of added) this.served?.add(key);
    return { served: targets };
  }

  /** If the selectors matched more than there is room for, stops following every source that was `read`. */
  claimSources(intent: Intent, targets: Targets, read: readonly string[]): void {
    const { caches, tenant } = this;
    const selected = selectedAmong(read, intent);
    if (selected <= this.selected || caches.quotas.claimTargets(tenant, targets, selected)) return;
    const kept = new Set(caches.interests.addressesOf(tenant.key));
    for (const key of read) kept.delete(key);
    caches.interests.replace(tenant.key, kept);
    caches.selections.forget(tenant.key);
    if (kept.size === 0) {
      caches.quotas.releaseTargets(tenant);
      this.served = undefined;
    }
    throw new TooManyTargets();
  }
}
