// The first step of a pass: everything that it reads.
import { isDeepStrictEqual } from 'node:util';
import {
  FAILURE_KEY,
  isUnderWay,
  NO_WORKLOADS,
  type Observed,
  RELIST_MS,
  type Reading,
  type Rollout,
  revisionAddress,
  revisionsToRead,
  type SourceContent,
  unreadPlaces,
  type Workload,
  wantedContent,
  workloadsToRead,
} from '../../core/index.ts';
import { type Address, keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { allowsRestarts, isAllowed, resolveTargets } from '../../shared/api/targets.ts';
import type { Requests } from '../requests.ts';
import { type Resource, Superseded } from '../resource.ts';
import type { Services } from '../services.ts';
import { readCopies } from './copies.ts';
import { signerOf } from './revision-key.ts';
import { WorkloadReader } from './workloads.ts';

export interface Observations extends Observed {
  /** Whether something that was seen has to be read again. Another CR's resync can cause that without any event. */
  needsRereading(): boolean;
}

/** Reads for one CR, and remembers between passes what need not be read again. */
export class Observer {
  private generation: number | undefined;
  private wanted: unknown;
  /** The version of the source that the spec was last confirmed for. */
  private confirmed: { version: string | undefined } | undefined;
  /** The workloads of namespaces that allow no restarts. Listing them in every pass, for a warning, would cost too much. */
  private readonly withoutConsent = new Map<string, readonly Workload[]>();
  private listedAt = 0;

  constructor(
    private readonly services: Pick<Services, 'client' | 'caches' | 'fingerprint'>,
    private readonly requests: Requests,
    private readonly done: ReadonlySet<string>,
    private readonly onNewContent: () => void,
  ) {}

  async observe(resource: Resource, intent: Intent, state: Rollout | undefined, now: number): Promise<Observations> {
    const { caches, fingerprint } = this.services;
    const { requests } = this;
    const { policy, namespaces, cache } = caches.view;
    const revisions = revisionsToRead(intent, state).map((revision) => ({
      revision,
      address: revisionAddress(policy.productNamespace, intent.owner, revision),
    }));
    const revisionKeys = revisions.map(({ address }) => keyOf(address));
    // Before the reads, so that no change after them goes unheard.
    caches.interests.add(resource.declaration.key, revisionKeys);

    this.noticeSpec(resource, intent);
    const contents = {
      view: caches.view,
      source: isAllowed(intent.source.namespace, policy)
        ? await this.read(intent.source, keyOf(intent.source))
        : 'unread',
      revisions: new Map<number, Reading>(),
      failures: requests.backoffs.all,
      done: this.done,
      fingerprint: (checksum: string): string => fingerprint(intent.owner, checksum),
    } as const;
    for (const { revision, address } of revisions)
      contents.revisions.set(revision, await this.read(address, FAILURE_KEY.readRevision(revision)));
    const content = wantedContent(intent, contents, state);
    await this.noticeSource(resource, content);

    const targets = resolveTargets(intent, namespaces, policy, cache.picks);
    caches.interests.replace(resource.declaration.key, new Set([...targets.keys(), ...revisionKeys]));
    const unread = unreadPlaces(intent, caches.view, targets.values(), content.payload !== undefined);
    const due = unread.filter(({ key }) => requests.backoffs.isReadDue(key));
    const copies = await readCopies(caches, requests, due, targets.keys());

    const view = { ...copies.view, sign: signerOf(fingerprint) };
    const observed = { ...contents, ...copies, view, workloads: NO_WORKLOADS };
    if (intent.strategy.restartWorkloads) observed.workloads = await this.readWorkloads(intent, observed, state, now);
    // The reads were cut short, and the status must not blame the copies for that.
    if (requests.isStopping) throw new Superseded();
    return observed;
  }

  /** Has the source and the targets read again from the API server. */
  resync(ownerKey: string, intent: Intent): void {
    const { objects, interests, ledger } = this.services.caches;
    objects.distrust(intent.source);
    for (const address of interests.addressesOf(ownerKey)) ledger.distrust(address);
    this.withoutConsent.clear();
  }

  /** What cannot be read is never taken for missing. */
  private async read(address: Address, failureKey: string): Promise<Reading> {
    let reading: Reading = 'unread';
    await this.requests.attempt(failureKey, async () => {
      reading = (await this.services.caches.objects.readDocument(address)) ?? 'missing';
    });
    return reading;
  }

  // The spec and the source come by separate watches, and either can lag. So when one has changed, the other is read
  // live: users suspend or filter and then edit the source, or mend it and then resume, and rely on that order.

  private noticeSpec({ declaration, status }: Resource, intent: Intent): void {
    const { generation } = declaration.object.metadata;
    const before = this.generation ?? status.observedGeneration ?? -1;
    this.generation = generation;
    // A new CR is no edit, so a thousand new mirrors still share one read of their source.
    if (before <= 0 || before === generation) return;
    this.services.caches.objects.distrust(intent.source);
    this.withoutConsent.clear();
  }

  private async noticeSource(resource: Resource, { version, payload, inherited }: SourceContent): Promise<void> {
    this.confirmed ??= { version: resource.status.observedSourceVersion };
    if (version !== this.confirmed.version) await resource.confirm();
    this.confirmed = { version };
    const wanted = [payload?.checksum, inherited];
    if (!payload || isDeepStrictEqual(wanted, this.wanted)) return;
    this.wanted = wanted;
    this.withoutConsent.clear();
    this.onNewContent();
  }

  /** Which workloads matter depends on others: the next batch's, for one, only once the last batch's are healthy. */
  private async readWorkloads(
    intent: Intent,
    observed: Observed,
    state: Rollout | undefined,
    now: number,
  ): Promise<WorkloadReader> {
    const { policy, namespaces } = observed.view;
    if (state && isUnderWay(state) && now >= this.listedAt + RELIST_MS) this.withoutConsent.clear();
    if (this.withoutConsent.size === 0) this.listedAt = now;
    const workloads = new WorkloadReader(this.services.client, this.requests, intent, this.withoutConsent);
    while (!this.requests.isStopping) {
      const wanted = workloadsToRead(intent, { ...observed, workloads }, state, now);
      if (!wanted) break;
      await workloads.fetch(wanted.reads, wanted.revision);
    }
    for (const [name, listed] of workloads.listed) {
      const namespace = namespaces.get(name);
      if (namespace && !allowsRestarts(intent, namespace, policy))
        this.withoutConsent.set(
          name,
          listed.filter(({ uses }) => uses.length > 0),
        );
    }
    return workloads;
  }
}
