import { isNewCopy, isPresent, isWrite, type Plan } from '../../core/index.ts';
import type { Tenant } from '../../shared/fair-share.ts';
import type { CustomResourceCache } from './custom-resources.ts';
import type { Ledger } from './ledger.ts';

/** Divides MAX_COPIES_PER_NAMESPACE among the CRs of a namespace: first come, first served. */
export class CopyQuota {
  /** By CR: how many copies it has once its latest decision is carried out. Two that decide at once thus see each other. */
  private readonly planned = new Map<string, number>();
  private readonly wantsMore = new Set<string>();

  constructor(
    private readonly most: number,
    private readonly ledger: Pick<Ledger, 'copiesOf' | 'objectAt'>,
    private readonly resources: Pick<CustomResourceCache, 'keysIn'>,
    private readonly touch: (ownerKey: string) => void,
  ) {}

  roomFor({ namespace, key }: Tenant): number {
    let room = this.most;
    for (const each of this.resources.keysIn(namespace))
      room -= Math.max(this.countCopies(each), each === key ? 0 : (this.planned.get(each) ?? 0));
    return room;
  }

  /** Call it in the same turn of the event loop as the decision, and without a plan for a CR that makes no more copies. */
  note({ namespace, key }: Tenant, plan?: Plan): void {
    const targets = plan?.targets ?? [];
    const toCome = targets.filter((each) => isNewCopy(each) || (isWrite(each) && each.action === 'create')).length;
    if (plan) this.planned.set(key, this.countCopies(key) + toCome);
    else this.planned.delete(key);
    const isRefused = targets.some((each) => each.action === 'wait' && each.reason === 'CopyQuotaExceeded');
    this.wantsMore[isRefused ? 'add' : 'delete'](key);

    const waiting = [...this.resources.keysIn(namespace)].filter((each) => this.wantsMore.has(each));
    if (waiting.length > 0 && this.roomFor({ namespace, key: '' }) > 0) for (const each of waiting) this.touch(each);
  }

  /** Anyone can make an object with a CR's markers, and keep it terminating for ever. That must not use up the quota. */
  private countCopies(ownerKey: string): number {
    let count = 0;
    for (const { key } of this.ledger.copiesOf(ownerKey)) {
      const observed = this.ledger.objectAt(key);
      if (!isPresent(observed) || !observed.metadata.deletionTimestamp) count++;
    }
    return count;
  }
}
