import type { Payload } from '../../core/content/payload.ts';
import { decodeRevision, encodeRevision, layoutFor, layoutOn, revisionAddress } from '../../core/content/revision.ts';
import type { Address } from '../../shared/api/address.ts';
import type { Intent, Owner } from '../../shared/api/intent.ts';
import { parseOwner } from '../../shared/api/kinds/index.ts';
import { REVISION_LAYOUT, REVISION_OF } from '../../shared/api/markers.ts';
import type { Rollout, StoredRevision } from '../../shared/api/status.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { KubeObject, Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import type { Logger } from '../../shared/logging.ts';
import { timestamp } from '../../shared/time.ts';
import type { ObjectCache } from '../cache/objects.ts';

/** The newest within the limit, and those in use whatever their age. Those that never passed a gate go first. */
export function worthKeeping({ history = [], revision, stableRevision }: Rollout, intent: Intent): StoredRevision[] {
  if (intent.historyLimit === 0) return [];
  const inUse = [revision, stableRevision, intent.pinnedRevision];
  const worth = (stored: StoredRevision): number =>
    Number(!intent.strategy.gate || stored.completed === true || stored.revision === revision);
  const withinLimit = history.toSorted((a, b) => worth(a) - worth(b)).slice(-intent.historyLimit);
  return history.filter((stored) => withinLimit.includes(stored) || inUse.includes(stored.revision));
}

/** The stored revisions. They are read through the object cache, so the loss of one is noticed like any change. */
export class History {
  constructor(
    private readonly client: KubeClient,
    private readonly objects: ObjectCache,
    private readonly namespace: string,
    private readonly log: Logger,
  ) {}

  addressOf(owner: Owner, revision: number): Address {
    return revisionAddress(this.namespace, owner, revision);
  }

  /** Makes sure that the rollout's revision is stored, and listed in the state that it returns. */
  async store(rollout: Rollout, intent: Intent, payload: Payload, now: number): Promise<Rollout> {
    const { revision, history = [] } = rollout;
    const address = this.addressOf(intent.owner, revision);
    const existing = await this.objects.readDocument(address);
    const isIntact =
      existing?.metadata.annotations?.[REVISION_LAYOUT] === layoutFor(intent, payload) &&
      decodeRevision(existing, intent) !== 'missing';
    if (!isIntact) {
      const secret = encodeRevision(address, intent, payload);
      secret.metadata.resourceVersion = existing?.metadata.resourceVersion;
      const options = { metadataOnly: true };
      try {
        await (existing
          ? this.client.replace(RESOURCES.Secret, address, secret, options)
          : this.client.create(RESOURCES.Secret, this.namespace, secret, options));
      } finally {
        this.objects.distrust(address);
      }
      this.log.info({ action: 'store', ...address, revision }, 'stored a revision');
    }
    if (history.some((stored) => stored.revision === revision)) return rollout;
    return { ...rollout, history: [...history, { revision, time: timestamp(now) }] };
  }

  /** `isCurrent` says whether the spec still stands, since a newer one may pin what this one lets go. */
  async prune(rollout: Rollout, intent: Intent, isCurrent: () => Promise<boolean>): Promise<Rollout> {
    const history = worthKeeping(rollout, intent);
    const surplus = rollout.history?.filter((stored) => !history.includes(stored)) ?? [];
    if (surplus.length > 0 && !(await isCurrent())) return rollout;
    for (const { revision } of surplus) {
      const secret = await this.client.get(RESOURCES.Secret, this.addressOf(intent.owner, revision), {
        metadataOnly: true,
      });
      if (secret) await this.remove(secret.metadata);
    }
    return { ...rollout, history };
  }

  async removeAll({ uid }: Owner): Promise<void> {
    for await (const { metadata } of this.list(`${REVISION_OF}=${uid}`)) await this.remove(metadata);
  }

  /** Removes the revisions of CRs that went without their finalizer, as they do while Propagator is uninstalled. */
  async sweep(isKnown: (uid: string) => boolean): Promise<void> {
    for await (const { metadata } of this.list(REVISION_OF)) {
      const uid = metadata.labels?.[REVISION_OF] ?? '';
      const named = parseOwner(layoutOn(metadata)?.owner);
      if (!named || isKnown(uid)) continue;
      const live = await this.client.get(named.kind, named.owner, { metadataOnly: true });
      if (live?.metadata.uid !== uid) await this.remove(metadata);
    }
  }

  private list(labelSelector: string): AsyncIterable<KubeObject> {
    return this.client.list(RESOURCES.Secret, {
      namespace: this.namespace,
      metadataOnly: true,
      query: { labelSelector },
    });
  }

  private async remove(metadata: Metadata): Promise<void> {
    await this.client.delete(RESOURCES.Secret, metadata).catch(tolerate(404));
    this.log.info(
      { action: 'delete', kind: 'Secret', namespace: this.namespace, name: metadata.name },
      'removed a revision',
    );
  }
}
