import { type Declaration, declare } from '../../core/index.ts';
import { keyOf } from '../../shared/api/address.ts';
import type { Intent, Owner } from '../../shared/api/intent.ts';
import { type CustomResource, type Kind, ownerOf } from '../../shared/api/kind.ts';
import { KINDS } from '../../shared/api/kinds/index.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { isNewer } from '../../shared/kube/objects.ts';
import { Watch, withoutManagedFields } from '../../shared/kube/watch.ts';
import type { Policy } from '../../shared/settings.ts';
import { Multimap } from './multimap.ts';

export type DeclarationListener = (before: Declaration | undefined, after: Declaration | undefined) => void;

/** Whether two versions of a CR ask for the same. */
export function asksTheSame({ metadata: a }: CustomResource, { metadata: b }: CustomResource): boolean {
  return a.uid === b.uid && a.generation === b.generation && a.deletionTimestamp === b.deletionTimestamp;
}

/** Every CR of the three kinds. */
export class CustomResourceCache {
  readonly all = new Map<string, Declaration>();
  readonly watches: Watch[];
  private readonly bySource = new Multimap<Intent>();

  constructor(
    private readonly client: KubeClient,
    private readonly policy: Policy,
    private readonly listener: DeclarationListener,
  ) {
    this.watches = KINDS.map(
      (kind) =>
        new Watch<CustomResource>(
          client,
          { resource: kind },
          {
            listed: (items) => this.replaceAll(kind, items),
            changed: (object) => this.offer(kind, object),
            deleted: (object) => this.forget(keyOf(ownerOf(kind, object)), object.metadata.uid),
          },
        ),
    );
  }

  readersOf(sourceKey: string): Iterable<Intent> {
    return this.bySource.get(sourceKey);
  }

  /** A scan, since only a damaged copy calls for it. */
  keyWithUid(uid: string): string | undefined {
    return [...this.all.values()].find(({ owner }) => owner.uid === uid)?.key;
  }

  isSource(key: string): boolean {
    return this.bySource.has(key);
  }

  /** Takes in the reply to our own write, which needs no reconcile. */
  wrote({ key, kind }: Declaration, object: CustomResource): void {
    const cached = this.all.get(key);
    if (cached) this.offer(kind, withoutManagedFields(object), asksTheSame(cached.object, object));
  }

  /** Asks the API server, for decisions that must not rest on a cache. */
  async readLive({
    key,
    kind,
    owner,
  }: Pick<Declaration, 'key' | 'kind'> & { owner: Omit<Owner, 'uid'> }): Promise<CustomResource | undefined> {
    const cached = this.all.get(key);
    const live = await this.client.get<CustomResource>(kind, owner);
    // An event that came meanwhile may be newer than this reply.
    if (this.all.get(key) !== cached) return live;
    if (live) this.offer(kind, withoutManagedFields(live));
    else this.forget(key, cached?.owner.uid);
    return live;
  }

  private replaceAll(kind: Kind, items: CustomResource[]): void {
    const listed = new Set(items.map((object) => keyOf(ownerOf(kind, object))));
    for (const { key, kind: itsKind, owner } of this.all.values()) {
      if (itsKind === kind && !listed.has(key)) this.forget(key, owner.uid);
    }
    // A list is taken as it is: after a restore of etcd, versions go backwards.
    for (const object of items) this.store(kind, object, false);
  }

  private offer(kind: Kind, object: CustomResource, quietly: boolean = false): void {
    const cached = this.all.get(keyOf(ownerOf(kind, object)));
    if (isNewer(object.metadata.resourceVersion, cached?.object.metadata.resourceVersion))
      this.store(kind, object, quietly);
  }

  private store(kind: Kind, object: CustomResource, quietly: boolean): void {
    const before = this.all.get(keyOf(ownerOf(kind, object)));
    const after =
      before && asksTheSame(before.object, object) ? { ...before, object } : declare(kind, object, this.policy);
    if (before?.intent) this.bySource.remove(keyOf(before.intent.source), before.key);
    if (after.intent && !object.metadata.deletionTimestamp)
      this.bySource.add(keyOf(after.intent.source), after.key, after.intent);
    this.all.set(after.key, after);
    if (!quietly) this.listener(before, after);
  }

  private forget(key: string, uid: string | undefined): void {
    const before = this.all.get(key);
    if (!before || before.owner.uid !== uid) return;
    if (before.intent) this.bySource.remove(keyOf(before.intent.source), key);
    this.all.delete(key);
    this.listener(before, undefined);
  }
}
