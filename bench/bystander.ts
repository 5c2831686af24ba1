// The tenant who only wants a small change to arrive.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { RESOURCES } from '../src/shared/kube/resources.ts';
import { eventually } from '../test/support/eventually.ts';
import type { Ref } from '../test/support/kube.ts';
import { secret, share } from '../test/support/objects.ts';
import { Observer } from './observer.ts';
import { timed } from './results.ts';
import { KIB, type Rig } from './rig.ts';

export const QUIET = 'quiet';
/** A bystander that has waited this long is counted with that time, so that the run goes on. */
const GIVE_UP_MS = 30_000;
/** Long enough that the bystander is not itself a source that changes too often. */
const PAUSE_MS = 600;
const FEWEST_SAMPLES = 3;

/** About 1 KiB of YAML, new each time. */
const sourceOf = (name: string): Ref =>
  secret(QUIET, name, {}, { data: { blob: btoa(`value: x${randomBytes(KIB / 2).toString('hex')}`) } });

/** The quiet tenant, with a small Secret that has three copies. */
export class Bystander {
  private constructor(
    private readonly rig: Rig,
    private readonly name: string,
    readonly resource: Ref,
    readonly observer: Observer,
  ) {}

  static async create(rig: Rig, name: string, spec: object = {}): Promise<Bystander> {
    const source = sourceOf(name);
    const resource = share(source, rig.fleet.slice(0, 3), { deletionPolicy: 'delete', ...spec });
    // With data, because revision numbers no longer tell which update has arrived once one was given up.
    const observer = await Observer.open(rig.client, {
      resource: RESOURCES.Secret,
      query: { fieldSelector: `metadata.name=${name},metadata.namespace!=${QUIET}` },
      metadataOnly: false,
    });
    await Promise.all([observer.sees(3), rig.kube.createAll(sourceOf(`${name}-bare`), source, resource)]);
    return new Bystander(rig, name, resource, observer);
  }

  /** Resolves once the source is written. */
  async change(): Promise<{ arrival: Promise<unknown> }> {
    const next = sourceOf(this.name);
    const seen = this.observer.sees(3, (copy) => (copy as Partial<Ref>).data?.blob === next.data.blob);
    const arrival = Promise.race([seen, sleep(GIVE_UP_MS, undefined, { ref: false })]);
    await this.rig.kube.replace(next);
    return { arrival };
  }

  readonly update = (): Promise<number> => timed(async () => (await this.change()).arrival);

  /** One write that Propagator has no part in, which shows how long the API server itself stalls. */
  readonly writeBare = (): Promise<number> => timed(() => this.rig.kube.replace(sourceOf(`${this.name}-bare`)));

  /** An update of a source does not pass the webhook, so this is where a bystander would wait for that. */
  readonly apply = (): Promise<number> => {
    const another = { ...this.resource, metadata: { namespace: QUIET, name: 'another' } };
    return timed(() => eventually(() => this.rig.kube.create(another, '?dryRun=All'), GIVE_UP_MS).catch(() => {}));
  };
}

/** Repeats the measurement for as long as the action runs. */
export async function sampleDuring(measure: () => Promise<number>, action: () => Promise<unknown>): Promise<number[]> {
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
