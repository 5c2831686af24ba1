// What one tenant's most costly inputs do to a quiet tenant, with the heap that the chart's limit allows.
import { request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { sharedResource } from '../src/shared/api/kinds/shared-resource.ts';
import { REVISION_OF } from '../src/shared/api/markers.ts';
import { messageOf } from '../src/shared/errors.ts';
import { RESOURCES } from '../src/shared/kube/resources.ts';
import { eventually } from '../test/support/eventually.ts';
import { evict } from '../test/support/eviction.ts';
import {
  allowanceFor,
  costlyLabelGlobs,
  heapCap,
  heavyAnnotations,
  manyStarGlobs,
  QUICK_CHANGES,
  reviewOfEmptyObjects,
  type Shared,
  tinyKeys,
  withHistory,
} from '../test/support/hostile.ts';
import { conditionOf } from '../test/support/invariants.ts';
import type { Ref } from '../test/support/kube.ts';
import { namespace, PRODUCT_NAMESPACE, secretData, share } from '../test/support/objects.ts';
import { memoryLimitOf } from './chart.ts';
import { Observer } from './observer.ts';
import { amount, median, type Result, timed } from './results.ts';
import { KIB, type Rig, secretOf } from './rig.ts';

const [HOSTILE, AWAY, QUIET] = ['hostile', 'hostile-targets', 'quiet'];
const WORST_MS = 2000;
/** A bystander that has waited this long is counted with that time, so that the run goes on. */
const GIVE_UP_MS = 30_000;
const SETTLE_MS = 180_000;
/** Long enough that the bystander is not itself a source that changes too often. */
const PAUSE_MS = 600;
const FEWEST_SAMPLES = 3;
const WEBHOOK_ROUNDS = 5;

/** The quiet tenant, with a small Secret that has three copies. */
class Bystander {
  private constructor(
    private readonly rig: Rig,
    readonly resource: Ref,
    readonly observer: Observer,
  ) {}

  static async create(rig: Rig): Promise<Bystander> {
    const source = secretOf(QUIET, QUIET, KIB);
    const resource = share(source, rig.fleet.slice(0, 3), { deletionPolicy: 'delete' });
    // With data, because revision numbers no longer tell which update has arrived once one was given up.
    const observer = await Observer.open(rig.client, {
      resource: RESOURCES.Secret,
      query: { fieldSelector: `metadata.name=${QUIET},metadata.namespace!=${QUIET}` },
      metadataOnly: false,
    });
    await Promise.all([observer.sees(3), rig.kube.createAll(source, resource)]);
    return new Bystander(rig, resource, observer);
  }

  readonly update = (): Promise<number> => {
    const next = secretOf(QUIET, QUIET, KIB);
    const seen = this.observer.sees(3, (copy) => (copy as Partial<Ref>).data?.blob === next.data.blob);
    const patience = sleep(GIVE_UP_MS, undefined, { ref: false });
    return timed(() => Promise.all([this.rig.kube.replace(next), Promise.race([seen, patience])]));
  };

  /** An update of a source does not pass the webhook, so this is where a bystander would wait for that. */
  readonly apply = (): Promise<number> => {
    const another = { ...this.resource, metadata: { namespace: QUIET, name: 'another' } };
    return timed(() => eventually(() => this.rig.kube.create(another, '?dryRun=All'), GIVE_UP_MS).catch(() => {}));
  };
}

/** Repeats the measurement for as long as the action runs. */
async function sampleDuring(measure: () => Promise<number>, action: () => Promise<unknown>): Promise<number[]> {
  const samples: number[] = [];
  let isOver = false;
  const sample = async (): Promise<void> => {
    while (!isOver || samples.length < FEWEST_SAMPLES) {
      samples.push(await measure());
      if (samples.at(-1)! >= GIVE_UP_MS) return;
      await sleep(PAUSE_MS);
    }
  };
  await Promise.all([sample(), action().finally(() => (isOver = true))]);
  return samples;
}

/** Posts to the cluster's own webhook, since the API server would not pass such a review on. Any answer will do. */
async function postReview({ cluster, kube }: Rig, body: Buffer): Promise<void> {
  const { webhooks } = await kube.get({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: 'propagator-copies' },
  });
  const { caBundle, service } = webhooks[0].clientConfig;
  const options = {
    method: 'POST',
    servername: `${service.name}.${service.namespace}.svc`,
    ca: atob(caBundle),
    agent: false,
  };
  await new Promise((resolve) => {
    request(`https://127.0.0.1:${cluster.webhookPort}${service.path}`, options, (reply) => reply.resume())
      // It may hang up on a body that it refuses. If it died instead, that is counted.
      .on('error', () => {})
      .on('close', resolve)
      .end(body);
  });
}

class Trial {
  readonly results: Result[] = [];
  readonly peaks = { syncer: 0, webhook: 0 };
  /** Cases in which the hostile tenant did not get what it asked for, or a process died. */
  failures = 0;

  constructor(
    private readonly rig: Rig,
    private readonly bystander: Bystander,
  ) {}

  async delivery(title: string, { source, resource }: Shared): Promise<void> {
    await this.beside(title, this.bystander.update, async () => {
      await this.rig.kube.createAll(source, resource);
      await this.untilReady(resource);
    });
  }

  async manyKeys(): Promise<void> {
    const { kube } = this.rig;
    const shared = tinyKeys(HOSTILE, AWAY);
    for (const { source, resource } of shared) await kube.createAll(source, resource);
    for (const { resource } of shared) await this.untilReady(resource);
    await this.beside('40 sources of 60,000 keys', this.bystander.update, async () => {
      const deaths = this.deaths;
      const versions: string[] = [];
      for (const { grown } of shared) versions.push((await kube.replace(grown)).metadata.resourceVersion);
      for (const [index, { resource }] of shared.entries()) await this.untilReady(resource, versions[index], deaths);
    });
  }

  async quickChanges(): Promise<void> {
    const { kube, client } = this.rig;
    const { source, resource } = withHistory(HOSTILE, AWAY);
    await kube.createAll(source, resource);
    await this.untilReady(resource);

    // By watches, since the API server's counters would include the bystander's writes.
    const observers = await Promise.all([
      Observer.open(client, { resource: sharedResource, namespace: HOSTILE }),
      Observer.open(client, { resource: RESOURCES.Secret, namespace: PRODUCT_NAMESPACE }),
    ]);
    const [statuses, revisions] = [new Set(), new Set()];
    observers[0].follow(
      ({ metadata }) => metadata.name === resource.metadata.name && statuses.add(metadata.resourceVersion),
    );
    observers[1].follow(({ metadata }) => metadata.labels?.[REVISION_OF] && revisions.add(metadata.uid));
    let elapsedMs = 0;
    await this.beside(`${QUICK_CHANGES} quick changes`, this.bystander.update, async () => {
      elapsedMs = await timed(async () => {
        let last: Ref | undefined;
        for (let count = 1; count <= QUICK_CHANGES; count++)
          last = await kube.patch(source, { data: secretData({ value: String(count) }) });
        await this.untilReady(resource, last?.metadata.resourceVersion);
      });
    });
    for (const observer of observers) observer.close();
    const allowance = allowanceFor(elapsedMs / 1000);
    this.results.push(
      amount('Time until the last of those changes had arrived', elapsedMs, 'ms'),
      amount('Status writes for them', statuses.size, 'requests', allowance.statusWrites),
      amount('Revision Secrets for them', revisions.size, 'requests', allowance.revisions),
    );
  }

  async restart(): Promise<void> {
    const { cluster } = this.rig;
    const deaths = this.deaths;
    await cluster.syncer.stop();
    let startUp = 0;
    await this.watchMemory(async () => {
      startUp = await timed(() => cluster.syncer.start(heapCap()));
    });
    let catchUp = 0;
    await this.beside('a restart with all of those', this.bystander.update, async () => {
      catchUp = await timed(async () => {
        await this.until(deaths, async () => {
          if (await this.rig.isSyncerBusy()) throw new Error('the syncer is still busy');
        });
      });
    });
    this.results.push(
      amount('That restart, until the syncer is ready', startUp, 'ms'),
      amount('From then until it is idle', catchUp, 'ms'),
    );
  }

  async admissions(title: string, attempt: () => Promise<unknown>): Promise<void> {
    const repeat = async (): Promise<void> => {
      for (let round = 0; round < WEBHOOK_ROUNDS; round++) await attempt();
    };
    await this.beside(title, this.bystander.apply, repeat, 'admission');
  }

  private get deaths(): number {
    return this.rig.cluster.syncer.deaths + this.rig.cluster.webhook.deaths;
  }

  private async beside(
    title: string,
    measure: () => Promise<number>,
    action: () => Promise<unknown>,
    what: string = 'update',
  ): Promise<void> {
    const { cluster, kube, progress } = this.rig;
    progress(`a bystander beside ${title}`);
    const deaths = this.deaths;
    let failure: string | undefined;
    let samples: number[] = [];
    await this.watchMemory(async () => {
      samples = await sampleDuring(measure, () => action().catch((error) => (failure = messageOf(error))));
    });
    this.results.push(
      amount(`A bystander's ${what} beside ${title}, median`, median(samples), 'ms'),
      amount('The same, worst', Math.max(...samples), 'ms', WORST_MS),
    );
    if (this.deaths > deaths) failure = 'a process died';
    if (failure === undefined) return;

    // Otherwise each later case would only measure this failure again.
    progress(`${failure}; removing the hostile tenant's objects`);
    this.failures++;
    await cluster.syncer.stop('SIGKILL');
    await cluster.webhook.restart(heapCap());
    await eventually(() => evict(kube, [HOSTILE, AWAY]));
    await cluster.syncer.start(heapCap());
    await this.rig.untilCalm();
  }

  private async watchMemory(action: () => Promise<unknown>): Promise<void> {
    const { rig, peaks } = this;
    const syncer = await rig.peakMemory(rig.cluster.syncer, async () => {
      peaks.webhook = Math.max(peaks.webhook, await rig.peakMemory(rig.cluster.webhook, action));
    });
    peaks.syncer = Math.max(peaks.syncer, syncer);
  }

  private untilReady(resource: Ref, sourceVersion?: string, deaths: number = this.deaths): Promise<void> {
    return this.until(deaths, async () => {
      const live = await this.rig.kube.get(resource);
      const isCurrent = sourceVersion === undefined || live.status?.observedSourceVersion === sourceVersion;
      if (conditionOf(live, 'Ready')?.status !== 'True' || !isCurrent)
        throw new Error(`${resource.metadata.name} did not become Ready`);
    });
  }

  private async until(deaths: number, check: () => Promise<void>): Promise<void> {
    await eventually(() => this.deaths > deaths || check(), SETTLE_MS);
    if (this.deaths > deaths) throw new Error('a process died');
  }
}

export async function hostileTenant(rig: Rig): Promise<Result[]> {
  const { cluster, kube } = rig;
  await kube.createAll(namespace(HOSTILE), namespace(AWAY), namespace(QUIET));
  const bystander = await Bystander.create(rig);
  const restartBoth = async (variables?: Record<string, string>): Promise<void> => {
    for (const child of [cluster.webhook, cluster.syncer]) await child.restart(variables);
    await bystander.apply();
    await rig.untilCalm();
  };
  await restartBoth(heapCap());

  // Each case leaves its objects, so the later ones and the restart meet them all.
  const trial = new Trial(rig, bystander);
  await trial.delivery('1,000 copies with 127 KiB of annotations', heavyAnnotations(HOSTILE, AWAY));
  await trial.manyKeys();
  await trial.delivery('64 globs against 2,000 labels', costlyLabelGlobs(HOSTILE, AWAY));
  await trial.quickChanges();
  await trial.restart();
  const [review, starred] = [reviewOfEmptyObjects(), manyStarGlobs(HOSTILE, 'fleet-*')];
  await trial.admissions('reviews of 19 MiB', () => postReview(rig, review));
  await trial.admissions('2,000 globs with many stars', () => kube.create(starred, '?dryRun=All'));

  await kube.delete(bystander.resource);
  await rig.untilCalm();
  bystander.observer.close();
  await cluster.syncer.stop();
  await evict(kube, [HOSTILE, AWAY]);
  await restartBoth();
  const { results, peaks, failures } = trial;
  return [
    ...results,
    amount('Syncer memory through all of those', peaks.syncer, 'MiB', memoryLimitOf('syncer')),
    amount('Webhook memory through all of those', peaks.webhook, 'MiB', memoryLimitOf('webhook')),
    amount('Of those cases, with a death or an unserved CR', failures, 'cases', 0),
  ];
}
