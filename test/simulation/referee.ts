// The promise of a health gate, checked on what lands in the cluster. It knows nothing of how the core keeps it, and of
// the status it reads only the phase and the stable revision.
import { isDeepStrictEqual } from 'node:util';
import { type App, isBad, isLate } from './cluster.ts';
import type { Simulation } from './simulation.ts';

/** A workload that was healthy, and could be restarted, when its namespace got a harmful value. */
interface Canary {
  namespace: string;
  app: App;
  data: { v: string; other: string };
  /** The namespaces of its batch, and those that had the value before. */
  allowed: Set<string>;
  /** Whether the user has since asked for another try. */
  isEarlier: boolean;
  outlivedStatus?: boolean;
}

export class Referee {
  readonly tally = { canaries: 0, harmfulWrites: 0 };
  private canaries: Canary[] = [];
  private readonly written = new Map<string, string>();

  constructor(private readonly simulation: Simulation) {
    simulation.onWrite = (namespace, data, together) => this.checkWrite(namespace, data, together);
    simulation.onPass = () => this.checkStatus();
  }

  /** Other content, or a new strategy after a failure, entitles the user to one more first batch. */
  anotherTry() {
    this.canaries = this.canaries.filter(({ outlivedStatus }) => !outlivedStatus);
    for (const canary of this.canaries) canary.isEarlier = true;
  }

  /** A pause is promised only for the waves as they were when it began, and only by a CR that remembers it. */
  forgetPauses() {
    this.canaries = this.canaries.filter(({ data }) => !isLate(data.v));
  }

  /** For a workload that its owner has taken out of the gate's sight, or rescued. It binds only the try that is on. */
  lostSightOf(namespace: string) {
    for (const canary of this.canaries) if (canary.namespace === namespace) canary.app = undefined as any;
    this.canaries = this.canaries.filter(({ data, app }) => app || !isLate(data.v));
  }

  /** A new CR can know a canary only by its copy having the content that the CR finds at first. */
  statusLost() {
    const { cluster, data } = this.simulation;
    this.anotherTry();
    this.forgetPauses();
    this.canaries = this.canaries.filter(({ namespace }) =>
      isDeepStrictEqual(cluster.copies.get(namespace)?.data, data),
    );
    for (const canary of this.canaries) canary.outlivedStatus = true;
  }

  private allowsRestarts(namespace) {
    const { intent, cluster } = this.simulation;
    return intent.authorization === 'author' || cluster.namespaces.get(namespace).acceptRestartsFrom.length > 0;
  }

  private waveOf(namespace) {
    const { intent, cluster } = this.simulation;
    const ring = cluster.namespaces.get(namespace)?.labels.ring;
    const index = intent.strategy.waves.findIndex(({ name }) => name === ring);
    return index < 0 ? intent.strategy.waves.length : index;
  }

  /** Whether this canary forbids the content in a namespace that it has not allowed. */
  private forbids(canary: Canary, namespace: string, data) {
    const { intent, cluster } = this.simulation;
    if (canary.data.v !== data.v || canary.allowed.has(namespace)) return false;
    if (isLate(data.v)) {
      const wave = this.waveOf(canary.namespace);
      return !canary.isEarlier && intent.strategy.waves[wave]?.pauseSeconds > 0 && this.waveOf(namespace) > wave;
    }
    if (!canary.isEarlier) return true;
    // A canary from an earlier try binds for as long as it is down on the very same content.
    const copy = cluster.copies.get(canary.namespace);
    return canary.app?.value === data.v && copy?.data.v === data.v && copy.data.other === data.other;
  }

  private checkWrite(namespace, data, together) {
    const { cluster, rollout } = this.simulation;
    const before = cluster.valueIn(namespace);
    const isRepair = before !== undefined && this.written.get(namespace) === data.v;
    this.written.set(namespace, data.v);
    this.canaries = this.canaries.filter(
      (each) => !each.isEarlier || each.namespace !== namespace || each.data.v === data.v,
    );
    if ((!isBad(data.v) && !isLate(data.v)) || isRepair) return;
    // Content that was accepted once, for want of any workload, is served like any other.
    if (this.simulation.valueOfRevision(rollout?.stableRevision) === data.v) return;
    this.tally.harmfulWrites++;
    const canary = this.canaries.find((each) => this.forbids(each, namespace, data));
    if (canary) throw new Error(`${data.v} reached ${namespace}, after the canary in ${canary.namespace}`);

    const app = cluster.apps.get(namespace);
    if (!app) return;
    if (!this.allowsRestarts(namespace)) {
      if (isBad(data.v) && before !== undefined)
        throw new Error(`${data.v} reached ${namespace}, where it cannot be judged`);
    } else if (app.isHealthy(cluster.now) && app.value !== data.v) {
      const holders = [...cluster.copies.keys()].filter((name) => cluster.valueIn(name) === data.v);
      const inSameTry = this.canaries.filter((each) => !each.isEarlier && each.data.v === data.v);
      const allowed = new Set([...together, ...holders, ...inSameTry.flatMap((each) => [...each.allowed])]);
      this.canaries.push({ namespace, app, data, allowed, isEarlier: false });
      this.tally.canaries++;
    }
  }

  private checkStatus() {
    const { rollout } = this.simulation;
    if (rollout?.phase !== 'Complete' || this.canaries.length === 0) return;
    const stable = this.simulation.valueOfRevision(rollout.stableRevision);
    if (isBad(stable) && this.canaries.some(({ data, isEarlier }) => !isEarlier && data.v === stable))
      throw new Error(`${stable} became the stable revision, although it had a canary`);
    this.canaries = this.canaries.filter(({ data }) => data.v !== stable);
  }
}
