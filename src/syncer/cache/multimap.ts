/** An index from a key to several values, each under an id. A key without values takes no memory. */
export class Multimap<Value> {
  /** Most keys have one value, and a Map for each would take four times the memory. */
  private readonly groups = new Map<string, Map<string, Value> | { id: string; value: Value }>();

  get(key: string): Iterable<Value> {
    const group = this.groups.get(key);
    return group instanceof Map ? group.values() : group ? [group.value] : [];
  }

  has(key: string): boolean {
    return this.groups.has(key);
  }

  keys(): Iterable<string> {
    return this.groups.keys();
  }

  add(key: string, id: string, value: Value): void {
    const group = this.groups.get(key);
    if (group instanceof Map) group.set(id, value);
    else if (!group || group.id === id) this.groups.set(key, { id, value });
    else this.groups.set(key, new Map([[group.id, group.value]]).set(id, value));
  }

  remove(key: string, id: string): void {
    const group = this.groups.get(key);
    if (group instanceof Map ? group.delete(id) && group.size === 0 : group?.id === id) this.groups.delete(key);
  }
}
