import { Multimap } from './multimap.ts';

/** Which CRs must hear of a change at which address: their targets, other copies and stored revisions. */
export class Interests {
  private readonly ownersByAddress = new Multimap<string>();
  private readonly addressesByOwner = new Map<string, Set<string>>();

  constructor(private readonly onLapse: (addressKey: string) => void) {}

  owners(): Iterable<string> {
    return this.addressesByOwner.keys();
  }

  ownersOf(addressKey: string): Iterable<string> {
    return this.ownersByAddress.get(addressKey);
  }

  addressesOf(ownerKey: string): Iterable<string> {
    return this.addressesByOwner.get(ownerKey) ?? [];
  }

  has(addressKey: string): boolean {
    return this.ownersByAddress.has(addressKey);
  }

  includes(ownerKey: string, addressKey: string): boolean {
    return this.addressesByOwner.get(ownerKey)?.has(addressKey) ?? false;
  }

  add(ownerKey: string, addressKeys: Iterable<string>): void {
    const known = this.addressesByOwner.get(ownerKey) ?? new Set();
    this.addressesByOwner.set(ownerKey, known);
    for (const key of addressKeys) {
      if (known.has(key)) continue;
      known.add(key);
      this.ownersByAddress.add(key, ownerKey, ownerKey);
    }
  }

  replace(ownerKey: string, addressKeys: ReadonlySet<string>): void {
    this.add(ownerKey, addressKeys);
    const known = this.addressesByOwner.get(ownerKey) ?? new Set();
    for (const key of known) {
      if (addressKeys.has(key)) continue;
      known.delete(key);
      this.ownersByAddress.remove(key, ownerKey);
      this.onLapse(key);
    }
    if (known.size === 0) this.addressesByOwner.delete(ownerKey);
  }
}
