import type { Intent } from '../../shared/api/intent.ts';
import { namedSources } from '../../shared/api/sources.ts';
import type { Target } from '../../shared/api/targets.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { Caches } from '../cache/caches.ts';
import { wasRefusedRoom } from '../cache/custom-resources.ts';
import { Refusal } from '../requests.ts';
import type { Resource } from '../resource.ts';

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

/** Claims room in the memory quotas for one CR's targets and selected sources, or throws TooManyTargets. */
export class Claims {
  private isFirst = true;
  private selected = 0;

  constructor(
    private readonly caches: Pick<Caches, 'quotas' | 'resources' | 'interests' | 'selections'>,
    private readonly tenant: Tenant,
  ) {}

  /** Takes the source selectors to match what the status lists. */
  beforeReading({ status }: Resource, intent: Intent, targets: ReadonlyMap<string, Target>): void {
    const summary = this.caches.resources.all.get(this.tenant.key);
    const wasServed = !!summary && !wasRefusedRoom(summary.status) && targets.size <= (status.targetCount ?? -1);
    const isRenewal = this.isFirst && wasServed;
    this.isFirst = false;
    this.selected = selectedAmong(summary?.sourceKeys ?? [], intent);
    if (
      summary?.hasRoomForSources === false ||
      !this.caches.quotas.claimTargets(this.tenant, targets, this.selected, isRenewal)
    )
      throw new TooManyTargets();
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
