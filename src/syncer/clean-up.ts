// What happens to the copies of a CR that is deleted or turns out to be gone, and to strays. They go at once, without
// batches.

import {
  type Change,
  type ClusterView,
  copiesWithoutConsent,
  findTargets,
  isDroppingTargets,
  isRemoval,
  type Leftover,
  noticeOfChanges,
  type Place,
  PlanCache,
  planCleanUp,
  planRelease,
  planStrays,
  planWithdrawals,
  unknownContent,
} from '../core/index.ts';
import { keyOf, type Reference } from '../shared/api/address.ts';
import type { Intent } from '../shared/api/intent.ts';
import { TooCostly } from '../shared/api/job.ts';
import type { Kind } from '../shared/api/kind.ts';
import { listSome } from '../shared/api/names.ts';
import { retainsCertificates } from '../shared/api/sources.ts';
import { RESOURCES } from '../shared/kube/resources.ts';
import { NEVER } from '../shared/time.ts';
import type { CopyChanger } from './apply/copies.ts';
import { narrowedTo } from './focus.ts';
import type { Ending } from './generator.ts';
import type { CopyReader } from './observe/copies.ts';
import type { Pass } from './pass.ts';
import type { Reporter } from './report/reporter.ts';
import type { Requests } from './requests.ts';
import { type Resource, Superseded } from './resource.ts';
import type { HangingWrites } from './retry/hanging.ts';
import type { Services } from './services.ts';
import { isWanted } from './strays.ts';

const DELETING = {
  reason: 'Deleting',
  message: 'it is deleted once its copies are cleaned up; see status.outOfSync',
} as const;

/** Nothing queues a pass over strays when their CR's rollout ends. */
const DROPPING_RETRY_MS = 5000;

interface Sweep {
  /** The leftovers as planned, before the changes in `made`. */
  leftovers: Leftover[];
  made: Change[];
  /** When the next pass is due, or undefined if nothing more can be done. */
  resumeAt: number | undefined;
}

export class CleanUp {
  private hasFoundIgnored = false;

  constructor(
    private readonly services: Pick<Services, 'client' | 'caches' | 'revisions' | 'clock'>,
    private readonly requests: Requests,
    private readonly reader: CopyReader,
    private readonly copies: CopyChanger,
    private readonly hanging: Pick<HangingWrites, 'running'>,
    private readonly reporter: Reporter,
  ) {}

  /** Cleans up every copy, and then removes the CR's finalizer. Returns when the next pass is due. */
  async finalize(pass: Pass, resource: Resource, ending: Ending): Promise<number> {
    const { reporter, services } = this;
    const { kind, owner, intent, object } = resource.declaration;
    // A kind without a finalizer gives its copy an ownerReference, and leaves the clean-up to the garbage collector.
    if (kind.finalizer === undefined) return NEVER;
    // Wait for writes that are being retried in the background, since a write that landed after the clean-up would
    // leave a copy behind. The end of each write queues another pass.
    if (this.hanging.running.size > 0) return NEVER;
    if (intent && !this.hasFoundIgnored) await this.findIgnored(intent);

    const plan = (view: ClusterView): Leftover[] => {
      if (ending === 'touch nothing') return [];
      if (!intent || ending === 'release') return planRelease(view, owner);
      return planCleanUp(
        { intent, view, now: services.clock() },
        ending === 'source missing' ? 'SourceMissing' : 'OwnerDeleted',
      );
    };
    const { leftovers, made, resumeAt } = await this.sweep(pass, plan, () => resource.confirm());
    if (made.length > 0) reporter.post(resource, noticeOfChanges('CleanedUp', 'on deletion', made));
    if (resumeAt !== undefined) {
      // After a pass that removed something, `leftovers` is out of date, so the next pass writes the status.
      if (made.length === 0) {
        const [content, failures] = [unknownContent(DELETING), this.requests.backoffs.all];
        await reporter.store(resource, {
          intent,
          content,
          plan: { targets: [], leftovers },
          state: undefined,
          failures,
        });
      }
      return resumeAt;
    }

    if (!object.metadata.finalizers?.includes(kind.finalizer)) return NEVER;
    if (leftovers.length > 0) {
      const message = `others' finalizers keep the deleted copies in ${listSome(leftovers.map(({ place }) => place.namespace))}`;
      reporter.tell(resource, { type: 'Warning', reason: 'CopyTerminating', message });
    }
    const { history, progress } = resource.status.rollout ?? {};
    if (intent?.historyLimit !== 0 || retainsCertificates(intent) || history || progress?.storesCertificates)
      await services.revisions.removeAll(owner);
    await resource.setFinalizer(false);
    return NEVER;
  }

  /**
   * The ledger may lack the CR's copies in a namespace that has exceeded its memory quota, so each target there is read.
   * A copy that was missed would outlive the CR, and could then only be released.
   */
  private async findIgnored(intent: Intent): Promise<void> {
    const { client, caches } = this.services;
    const { ledger, interests } = caches;
    const { requests } = this;
    const ownerKey = requests.tenant.key;
    const exceeded = new Set(caches.quotas.entries.exceededIn);
    const isUnseen = ({ key, namespace }: Place): boolean =>
      exceeded.has(namespace) && !interests.includes(ownerKey, key);
    const unseen = await requests
      .compute(() => [...findTargets(intent, narrowedTo(exceeded, this.view())).values()].filter(isUnseen))
      .catch((error: unknown) => {
        if (error instanceof TooCostly) return [];
        throw error;
      });
    await requests.sideBySide(unseen, async (place) => {
      const object = await client.get(RESOURCES[place.kind], place, { metadataOnly: true });
      if (!object || ledger.ownerOf(object.metadata) !== ownerKey) return;
      interests.add(ownerKey, [place.key]);
      ledger.track(place);
      ledger.event(place.kind, object.metadata, true);
    });
    if (requests.isStopping) throw new Superseded();
    this.hasFoundIgnored = true;
  }

  /**
   * A pass over a CR's strays in one namespace. The strays of an absent CR are released, so that they can be edited
   * again. Returns when the next pass is due.
   */
  async removeStrays(pass: Pass, kind: Kind, owner: Reference, resource: Resource | undefined): Promise<number> {
    const { caches, clock } = this.services;
    const { tenant, backoffs } = this.requests;
    caches.interests.replace(tenant.key, new Set());
    const confirmGone = async (): Promise<void> => {
      if (await caches.resources.readLive({ key: keyOf(owner), kind, owner })) throw new Superseded();
    };
    const sweep = resource
      ? await this.sweepStrays(pass, resource)
      : await this.sweep(pass, (view) => planRelease(view, owner), confirmGone);
    if (resource && sweep?.made.length)
      this.reporter.post(resource, noticeOfChanges('CleanedUp', 'outside the targets', sweep.made));
    // Remember a fight until its wait is over, in case the other writer puts the markers back.
    const waitsEndAt = [...backoffs.all.values()].reduce((latest, { retryAt }) => Math.max(latest, retryAt), 0);
    return sweep?.resumeAt ?? (waitsEndAt > clock() ? waitsEndAt : NEVER);
  }

  /** Returns to the CR the strays that it now wants, and removes the rest. Undefined if those must wait for the CR. */
  private async sweepStrays(pass: Pass, resource: Resource): Promise<Sweep | undefined> {
    const { caches, clock } = this.services;
    const { key: ownerKey, owner, intent, object } = resource.declaration;
    if (!intent || object.metadata.deletionTimestamp) return undefined;
    // A stray may be one of the copies that the rollout is dropping, and must not go before the others.
    const isDropping = isDroppingTargets(intent, resource.status);
    const plan = (view: ClusterView): Leftover[] => {
      const inputs = { intent, view, now: clock() };
      for (const place of view.copiesOf(ownerKey))
        if (isWanted(caches, inputs, place)) caches.ledger.setStray(place.key, ownerKey, false);
      if (!intent.suspended && !isDropping) return planStrays(inputs);
      return intent.authorization === 'consent' ? planWithdrawals(view, owner) : [];
    };
    // Strays that wait are not read, since a tenant can keep thousands waiting.
    const toRead = await this.requests.compute(() => plan(this.view()).map(({ place }) => place));
    const sweep = await this.sweep(pass, plan, () => resource.confirm(), toRead);
    const asksAgain = isDropping && !intent.suspended;
    return { ...sweep, resumeAt: sweep.resumeAt ?? (asksAgain ? clock() + DROPPING_RETRY_MS : undefined) };
  }

  /**
   * Releases the copies in namespaces that have withdrawn consent, for a CR with `authorization: consent` whose copies
   * are otherwise frozen. Returns when the next pass is due.
   */
  async releaseWithdrawn(pass: Pass, owner: Reference, resource?: Resource): Promise<number> {
    const places = copiesWithoutConsent(this.view(), owner);
    const confirm = async (): Promise<void> => resource?.confirm();
    const { made, resumeAt } = await this.sweep(pass, (view) => planWithdrawals(view, owner), confirm, places);
    if (resource && made.length > 0)
      this.reporter.post(resource, noticeOfChanges('CleanedUp', 'without consent', made));
    return resumeAt ?? NEVER;
  }

  /** In a pass over strays, those stand in for the CR's copies. */
  private view(): ClusterView {
    const { view } = this.services.caches;
    return { ...view, copiesOf: () => view.copiesOf(this.requests.tenant.key), cache: new PlanCache() };
  }

  private async sweep(
    pass: Pass,
    plan: (view: ClusterView) => Leftover[],
    confirm: () => Promise<void>,
    places: readonly Place[] = [...this.services.caches.view.copiesOf(this.requests.tenant.key)],
  ): Promise<Sweep> {
    const { caches, clock } = this.services;
    const { requests } = this;
    const { backoffs } = requests;
    caches.interests.add(
      requests.tenant.key,
      places.map(({ key }) => key),
    );
    const { view } = await this.reader.read(pass, this.view(), places);
    if (requests.isStopping) throw new Superseded();

    const leftovers = await requests.compute(() => plan(view));
    const due = leftovers.filter(isRemoval).filter(({ place }) => backoffs.isDue(place.key));
    if (due.length > 0) {
      await confirm();
      return { leftovers, made: await this.copies.makeAll(pass, due, { written: 0, current: 0 }), resumeAt: clock() };
    }
    const retries = leftovers
      .filter(({ action }) => action !== 'linger')
      .map(({ place }) => backoffs.all.get(place.key)?.retryAt ?? clock());
    return { leftovers, made: [], resumeAt: retries.length > 0 ? retries.reduce((a, b) => Math.min(a, b)) : undefined };
  }
}
