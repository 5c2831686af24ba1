import { chargedTo, isDuplicate, isNewCopy, isPresent, isWrite, type Place, type Plan } from '../../core/index.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { CustomResourceCache } from './custom-resources.ts';
import type { Ledger } from './ledger.ts';
import { Multimap } from './multimap.ts';

interface Planned {
  /** The number of copies, not counting stubs. */
  copies: number;
  stubs: readonly Place[];
  /** The namespaces whose quota the CR draws on. */
  namespaces: ReadonlySet<string>;
}

/** Divides MAX_COPIES_PER_NAMESPACE among the CRs and the stubs of a namespace: first come, first served. */
export class CopyQuota {
  /**
   * By CR: the copies that the CR will have once its latest decision is carried out. Without this, two CRs that decide
   * at the same time could both take the same room.
   */
  private readonly planned = new Map<string, Planned>();
  /** By namespace: the stubs there that a decision is about to fill, each with its CR. */
  private readonly stubsToFill = new Multimap<{ key: string; ownerKey: string }>();
  /** By namespace: the CRs that wait for room in that namespace's quota. */
  private readonly waiting = new Multimap<string>();

  constructor(
    private readonly most: number,
    private readonly ledger: Pick<Ledger, 'copiesOf' | 'stubsIn' | 'isStub' | 'objectAt'>,
    private readonly resources: Pick<CustomResourceCache, 'keysIn'>,
    private readonly touch: (ownerKey: string) => void,
  ) {}

  /** What the CR `key` may still take of that namespace's quota. */
  roomFor({ namespace, key }: Tenant): number {
    const toFill = [...this.stubsToFill.get(namespace)].filter(
      (stub) => stub.ownerKey !== key && !this.ledger.isStub(stub.key),
    );
    let room = this.most - this.count(this.ledger.stubsIn(namespace)) - toFill.length;
    for (const each of this.resources.keysIn(namespace))
      room -= Math.max(this.countCopies(each), each === key ? 0 : (this.planned.get(each)?.copies ?? 0));
    return room;
  }

  /**
   * Records a CR's decision. Call it in the same turn of the event loop as `decide`, or another CR could take the same
   * room. Omit `plan` for a CR that makes no more copies.
   */
  note(tenant: Tenant, plan?: Plan): void {
    const { key } = tenant;
    const before = this.planned.get(key);
    for (const stub of before?.stubs ?? []) this.stubsToFill.remove(stub.namespace, `${key} ${stub.key}`);
    for (const namespace of before?.namespaces ?? []) this.waiting.remove(namespace, key);

    const targets = plan?.targets ?? [];
    const toCome = targets.filter((each) => isNewCopy(each) || (isWrite(each) && each.action === 'create'));
    const stubs = toCome.flatMap(({ place }) => (place.pulled ? place : []));
    const namespaces = new Set([tenant.namespace, ...targets.map(({ place }) => chargedTo(place, tenant))]);
    if (plan)
      this.planned.set(key, { copies: this.countCopies(key) + toCome.length - stubs.length, stubs, namespaces });
    else this.planned.delete(key);
    for (const stub of stubs)
      this.stubsToFill.add(stub.namespace, `${key} ${stub.key}`, { key: stub.key, ownerKey: key });
    for (const each of targets)
      if (each.action === 'wait' && each.reason === 'CopyQuotaExceeded')
        this.waiting.add(chargedTo(each.place, tenant), key, key);

    for (const namespace of new Set([...namespaces, ...(before?.namespaces ?? [])])) {
      const others = [...this.waiting.get(namespace)].filter((each) => each !== key);
      if (others.length > 0 && this.roomFor({ namespace, key: '' }) > 0) for (const each of others) this.touch(each);
    }
  }

  private countCopies(ownerKey: string): number {
    return this.count([...this.ledger.copiesOf(ownerKey)].filter(({ key }) => !this.ledger.isStub(key)));
  }

  /**
   * Leaves out duplicates and terminating copies. Anyone can duplicate a copy with its markers, or keep a copy
   * terminating for ever, and must not be able to use up a CR's quota that way.
   */
  private count(places: Iterable<Place>): number {
    let count = 0;
    for (const { key } of places) {
      const observed = this.ledger.objectAt(key);
      if (!isPresent(observed) || !(observed.metadata.deletionTimestamp || isDuplicate(observed.metadata))) count++;
    }
    return count;
  }
}
