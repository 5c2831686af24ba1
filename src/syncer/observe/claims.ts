// Claims room in the memory quotas for one CR's targets and selected sources. Other tenants decide how much room is
// left, so a CR that cannot grow keeps the targets that it has, and only the new targets wait.

import { hasStoredReach, MEMORY_REMEDY } from '../../core/index.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { namedSources } from '../../shared/api/sources.ts';
import type { Status } from '../../shared/api/status.ts';
import type { Target } from '../../shared/api/targets.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { Caches } from '../cache/caches.ts';
import { wasRefusedRoom } from '../cache/custom-resources.ts';
import { TooEarly } from '../early-pass.ts';
import type { Renewals } from '../renewals.ts';
import { Refusal } from '../requests.ts';
import { Superseded } from '../resource.ts';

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
  /** How many targets the CR had under the last leader. */
  private inherited: number | undefined;
  private selected = 0;

  constructor(
    private readonly caches: Pick<
      Caches,
      'quotas' | 'resources' | 'interests' | 'selections' | 'ledger' | 'namespaces' | 'isComplete'
    >,
    private readonly tenant: Tenant,
    private readonly renewals: Renewals,
  ) {}

  /** Takes the source selectors to match what the status lists. Throws TooManyTargets if the CR cannot be served at all. */
  claimTargets(intent: Intent, status: Status, targets: Targets): Granted {
    const { tenant, renewals } = this;
    const { quotas, resources } = this.caches;
    const summary = resources.all.get(tenant.key);
    if (summary?.hasRoomForSources === false) throw new TooManyTargets();
    this.selected = selectedAmong(summary?.sourceKeys ?? [], intent);
    this.inherited ??= !summary || wasRefusedRoom(summary.status) ? 0 : (status.targetCount ?? 0);
    const claimed = claimedAmong(targets);
    const growth = claimed.length - this.inherited;
    // Targets that did not fit before would gain room at each restart, only because others have yet to claim theirs.
    const mayGrow = status.overQuotaCount ? renewals.isOver() : renewals.allowsGrowth(tenant, growth);
    const fits = mayGrow && quotas.claimTargets(tenant, targets, this.selected, !this.served && growth <= 0);
    const granted: Granted | undefined = fits ? { served: targets } : this.keepServed(intent, status, targets, claimed);
    if (!granted) throw mayGrow ? new TooManyTargets() : renewals.defer(tenant.key);
    this.served = new Set(claimed.map(({ key }) => key));
    for (const key of granted.overQuota?.keys() ?? []) this.served.delete(key);
    renewals.noteDone(tenant.key);
    return granted;
  }

  /** Undefined if the CR cannot go on with the targets that it had. */
  private keepServed(
    intent: Intent,
    status: Status,
    targets: Targets,
    claimed: readonly Target[],
  ): Granted | undefined {
    const { quotas } = this.caches;
    // Past this number the search for targets ends early, and the targets that it missed would count as dropped.
    if (claimed.length > quotas.mostTargets) return undefined;
    const before = this.served ?? this.servedByLastLeader(status, claimed, targets.size - claimed.length);
    const [served, overQuota] = [new Map<string, Target>(), new Map<string, Target>()];
    for (const [key, target] of targets) (target.pulled || before.has(key) ? served : overQuota).set(key, target);
    // An edit is carried out whole or not at all, or copies would be removed while their replacements wait.
    if (overQuota.size > 0 && !hasStoredReach(intent, status)) return undefined;
    const fits = quotas.claimTargets(this.tenant, served, this.selected, !this.served && !!this.inherited);
    // Targets that have room keep it, even if one has become unreachable and would now count for more.
    if (!fits && !this.served) return undefined;
    return overQuota.size > 0 ? { served, overQuota } : { served };
  }

  /** The targets with a copy, and as many of the likeliest others as the status counts. */
  private servedByLastLeader({ outOfSync = [] }: Status, targets: readonly Target[], stubs: number): Set<string> {
    const { ledger, quotas, namespaces, isComplete } = this.caches;
    if (!isComplete) throw new TooEarly();
    const copies = new Set([...ledger.copiesOf(this.tenant.key)].map(({ key }) => key));
    const withCopy = targets.filter(({ key }) => copies.has(key));
    const reached = new Set(withCopy.map(({ namespace }) => namespace));
    const listed = new Set(outOfSync.map(({ namespace, name }) => `${namespace}/${name}`));
    const createdAt = ({ namespace }: Target): number => namespaces.all.get(namespace)?.createdAt ?? 0;
    const likeliestFirst = [
      ...targets.filter(({ namespace, name }) => listed.has(`${namespace}/${name}`)),
      // The ledger may lack the copies in a namespace that has exceeded its quota.
      ...targets.filter(({ namespace }) => reached.has(namespace) || quotas.entries.isExceededIn(namespace)),
      ...targets.toSorted((a, b) => createdAt(a) - createdAt(b)),
    ];
    const served = new Set(withCopy.map(({ key }) => key));
    for (const { key } of likeliestFirst) if (served.size + stubs < (this.inherited ?? 0)) served.add(key);
    return served;
  }

  /** For a pass on part of the targets. Throws Superseded if the new targets do not fit, so that a whole pass runs. */
  claimNewAmong(targets: Targets): Granted {
    const added = claimedAmong(targets).filter(({ key }) => !this.served?.has(key));
    const growth = (this.served?.size ?? 0) + added.length - (this.inherited ?? 0);
    const mayGrow = added.length === 0 || this.renewals.allowsGrowth(this.tenant, growth);
    if (!mayGrow || !this.caches.quotas.claimMoreTargets(this.tenant, added)) throw new Superseded();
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
      [this.served, this.inherited] = [undefined, 0];
    }
    throw new TooManyTargets();
  }
}
