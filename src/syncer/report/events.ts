import type { Notice } from '../../core/index.ts';
import type { Owner } from '../../shared/api/intent.ts';
import { messageOf } from '../../shared/errors.ts';
import type { FairShare, Tenant } from '../../shared/fair-share.ts';
import { INSTALLATION } from '../../shared/installation.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import { apiVersionOf, RESOURCES, type Resource } from '../../shared/kube/resources.ts';
import type { Logger } from '../../shared/logging.ts';
import { type Clock, timestamp } from '../../shared/time.ts';

/** Posts Events on CRs and workloads. They are a courtesy: nothing waits for one, and one that fails is only logged. */
export class Events {
  private lastSerial = 0;

  constructor(
    private readonly client: KubeClient,
    private readonly turns: FairShare,
    private readonly clock: Clock,
    private readonly log: Logger,
  ) {}

  post(
    tenant: Tenant,
    resource: Resource,
    { kind, namespace, name, uid }: Owner,
    { type, reason, message }: Notice,
  ): void {
    const now = this.clock();
    // Events have whole seconds, so kubectl orders those of one second by name.
    this.lastSerial = Math.max(this.lastSerial + 1, now * 1000);
    const event = {
      metadata: { name: `${name.slice(0, 200).replace(/[-.]+$/, '')}.${this.lastSerial.toString(16)}` },
      involvedObject: { apiVersion: apiVersionOf(resource), kind, namespace, name, uid },
      type,
      reason,
      message: message.slice(0, 1024),
      source: { component: INSTALLATION.syncer },
      reportingComponent: INSTALLATION.syncer,
      firstTimestamp: timestamp(now),
      lastTimestamp: timestamp(now),
      count: 1,
    };
    const send = (): Promise<unknown> => this.client.create(RESOURCES.Event, namespace, event, { metadataOnly: true });
    // In a queue of their own, so that the CR's next requests do not wait behind hundreds of them.
    this.turns.run({ ...tenant, key: 'events' }, 0, send).catch((error: unknown) => {
      this.log.debug({ reason, error: messageOf(error) }, 'could not post an event');
    });
  }
}
