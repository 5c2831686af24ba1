// Measures a bystander, and both processes' memory, while a hostile tenant acts.
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../src/shared/errors.ts';
import { eventually } from '../test/support/eventually.ts';
import { evict } from '../test/support/eviction.ts';
import { heapCap, type Shared } from '../test/support/hostile.ts';
import { conditionOf } from '../test/support/invariants.ts';
import type { Ref } from '../test/support/kube.ts';
import { type Bystander, sampleDuring } from './bystander.ts';
import { amount, median, type Result, timed } from './results.ts';
import type { Rig } from './rig.ts';

export const [HOSTILE, AWAY] = ['hostile', 'hostile-targets'];
export const EXTRA_NAMESPACES = [1, 2, 3, 4, 5].map((serial) => `${HOSTILE}-${serial}`);
export const HOSTILE_NAMESPACES = [HOSTILE, AWAY, ...EXTRA_NAMESPACES];
/** The heap that the chart's limit allows, and the features that read more of a tenant's objects. */
export const VARIABLES = { ...heapCap(), COMPAT_ANNOTATIONS: 'replicator', INJECT_PULL_SECRETS: 'true' };
const WORST_MS = 2000;
const RESTART_MS = 10_000;
const SETTLE_MS = 600_000;
/** The syncer serves others meanwhile, but is ready only when it has listed all of the hostile tenant's objects. */
const READY_MS = 600_000;
/** Asking whether the syncer is idle renders the metrics of every CR. This is still far more often than Prometheus asks. */
const SCRAPE_MS = 2000;
const WEBHOOK_ROUNDS = 5;

export class Trial {
  readonly results: Result[] = [];
  readonly peaks = { syncer: 0, webhook: 0 };
  /** Cases in which the hostile tenant did not get what it asked for, or a process died. */
  failures = 0;

  constructor(
    readonly rig: Rig,
    readonly bystander: Bystander,
  ) {}

  /** `reason` is given if the CR is not to be served. */
  async delivery(title: string, { source, resource }: Shared, reason?: string): Promise<void> {
    await this.beside(title, this.bystander.update, async () => {
      await this.rig.kube.createAll(source, resource);
      await (reason ? this.untilReason(resource, reason) : this.untilReady(resource));
    });
  }

  /** The bystander's change is made while the syncer is down, and the clock starts with its process. */
  async restart(): Promise<void> {
    const { cluster } = this.rig;
    const deaths = this.deaths;
    await cluster.syncer.stop();
    const { arrival } = await this.bystander.change();
    const starting = timed(() => cluster.syncer.start(VARIABLES, READY_MS));
    let [served, startUp, catchUp] = [0, 0, 0];
    // The race fails at once if the syncer cannot start.
    await this.watchMemory(
      async () => (served = await timed(() => Promise.race([arrival, starting.then(() => arrival)]))),
    );
    this.rig.progress(`the bystander was served ${served.toFixed(0)} ms after the syncer's start`);
    await this.beside('the rest of a restart with all of those', this.bystander.update, async () => {
      startUp = await starting;
      catchUp = await timed(() => this.untilIdle(deaths));
    });
    this.results.push(
      amount("That restart, from the process's start until a bystander's change arrives", served, 'ms', RESTART_MS),
      amount('The same, until the syncer is ready', startUp, 'ms'),
      amount('From then until it is idle', catchUp, 'ms'),
    );
  }

  async admissions(title: string, attempt: () => Promise<unknown>): Promise<void> {
    const repeat = async (): Promise<void> => {
      for (let round = 0; round < WEBHOOK_ROUNDS; round++) await attempt();
    };
    await this.beside(title, this.bystander.apply, repeat, 'admission');
  }

  get deaths(): number {
    return this.rig.cluster.syncer.deaths + this.rig.cluster.webhook.deaths;
  }

  async beside(
    title: string,
    measure: () => Promise<number>,
    action: () => Promise<unknown>,
    what: string = 'update',
  ): Promise<void> {
    const { cluster, kube, progress } = this.rig;
    progress(`a bystander beside ${title}`);
    const deaths = this.deaths;
    let failure: string | undefined;
    let [samples, bare]: number[][] = [[], []];
    await this.watchMemory(async () => {
      const acting = action().catch((error) => (failure = messageOf(error)));
      [samples, bare] = await Promise.all(
        [measure, this.bystander.writeBare].map((each) => sampleDuring(each, () => acting)),
      );
    });
    const [worst, worstBare] = [Math.max(...samples), Math.max(...bare)];
    progress(
      `the worst of ${samples.length} took ${worst.toFixed(0)} ms, and the worst bare write ${worstBare.toFixed(0)} ms`,
    );
    this.results.push(
      amount(`A bystander's ${what} beside ${title}, median`, median(samples), 'ms'),
      amount('The same, worst', worst, 'ms', WORST_MS),
      amount('The worst bare write meanwhile', worstBare, 'ms'),
    );
    if (this.deaths > deaths) failure = 'a process died';
    if (failure === undefined) return;

    // Otherwise each later case would only measure this failure again.
    progress(`${failure}; removing the hostile tenant's objects`);
    this.failures++;
    await cluster.syncer.stop('SIGKILL');
    await cluster.webhook.restart(VARIABLES);
    await eventually(() => evict(kube, HOSTILE_NAMESPACES));
    await cluster.syncer.start(VARIABLES);
    await this.rig.untilCalm();
  }

  private async watchMemory(action: () => Promise<unknown>): Promise<void> {
    const { rig, peaks } = this;
    const syncer = await rig.peakMemory(rig.cluster.syncer, async () => {
      peaks.webhook = Math.max(peaks.webhook, await rig.peakMemory(rig.cluster.webhook, action));
    });
    peaks.syncer = Math.max(peaks.syncer, syncer);
  }

  untilReady(resource: Ref, sourceVersion?: string, deaths: number = this.deaths): Promise<void> {
    return this.until(deaths, async () => {
      const live = await this.rig.kube.get(resource);
      const isCurrent = sourceVersion === undefined || live.status?.observedSourceVersion === sourceVersion;
      if (conditionOf(live, 'Ready')?.status !== 'True' || !isCurrent)
        throw new Error(`${resource.metadata.name} did not become Ready`);
    });
  }

  untilReason(resource: Ref, ...reasons: string[]): Promise<void> {
    return this.until(this.deaths, async () => {
      const live = await this.rig.kube.get(resource);
      const found = ['Stalled', 'Ready'].map((type) => conditionOf(live, type)?.reason);
      if (!reasons.some((reason) => found.includes(reason)))
        throw new Error(`${resource.metadata.name} has ${found.join(' ')}, not ${reasons.join(' or ')}`);
    });
  }

  untilIdle(deaths: number = this.deaths): Promise<void> {
    return this.until(deaths, async () => {
      if (!(await this.rig.isSyncerBusy())) return;
      await sleep(SCRAPE_MS);
      throw new Error('the syncer is still busy');
    });
  }

  async until(deaths: number, check: () => Promise<void>): Promise<void> {
    await eventually(() => this.deaths > deaths || check(), SETTLE_MS);
    if (this.deaths > deaths) throw new Error('a process died');
  }
}
