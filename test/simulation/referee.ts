// The promise of a health gate, checked on what lands in the cluster. It knows nothing of how the core keeps it, and of
// the status it reads only the phase and the revision numbers.
import { isDeepStrictEqual } from 'node:util';
import { type App, isBad, isLate } from './cluster.ts';
import type { Simulation } from './simulation.ts';
import type { Steering } from './steering.ts';

/** A workload that was healthy, and could be restarted, when its namespace got a harmful value. */
interface Canary {
  namespace: string;
  /** Unset once it no longer runs the value in the gate's sight. */
  app: App | undefined;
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
  private batch: string[] = [];
  /** Values on which a workload may seem to have passed, through tampering that left no trace. */
  private readonly seemProven = new Set<string>();
  private readonly written = new Map<string, string>();

  constructor(
    private readonly simulation: Simulation,
    private readonly steering: Steering,
  ) {
    simulation.onWrite = (namespace, data) => {
      steering.checkWrite(namespace, data);
      this.checkWrite(namespace, data);
    };
    simulation.onBatch = (namespaces) => {
      steering.checkBatch(namespaces);
      this.checkBatch(namespaces);
    };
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
    for (const canary of this.canaries) if (canary.namespace === namespace) canary.app = undefined;
    this.canaries = this.canaries.filter(({ data, app }) => app || !(isLate(data.v) || this.seemProven.has(data.v)));
  }

  /** For when every trace of a trial is wiped out before the syncer could have seen it. */
  forget(namespace: string) {
    for (const each of this.canaries) if (each.namespace === namespace) this.seemProven.add(each.data.v);
    this.canaries = this.canaries.filter((each) => each.namespace !== namespace);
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
    return intent.authorization === 'author' || cluster.namespaces.get(namespace).acceptRestartsFrom.list !== '';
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

  private checkWrite(namespace, data) {
    const { cluster, rollout } = this.simulation;
    if (this.simulation.intent.suspended) throw new Error(`${namespace} was written while the CR was suspended`);
    const before = cluster.valueIn(namespace);
    // After a halt there are no batches, so a deleted copy can only get back what it had.
    const isRepair = this.written.get(namespace) === data.v && (before !== undefined || rollout?.phase === 'Halted');
    this.written.set(namespace, data.v);
    for (const each of this.canaries) if (each.namespace === namespace && each.data.v !== data.v) each.app = undefined;
    if ((!isBad(data.v) && !isLate(data.v)) || isRepair) return;
    // Content that was accepted once, for want of any workload, is served like any other.
    if (this.simulation.valueOfRevision(rollout?.stableRevision) === data.v) return;
    this.tally.harmfulWrites++;
    const canary = this.canaries.find((each) => this.forbids(each, namespace, data));
    if (canary) throw new Error(`${data.v} reached ${namespace}, after the canary in ${canary.namespace}`);

    const app = cluster.apps.get(namespace);
    // Where other workloads have passed on a value before it shows, the spec allows this one to fail.
    if (!app || (isLate(data.v) && this.steering.uses.tolerance && this.waveOf(namespace) > 0)) return;
    // A workload is restarted only once for a revision.
    const wasRestarted =
      app.mark?.includes(this.simulation.intent.owner.uid) && app.mark.endsWith(` ${rollout?.revision}`);
    if (!this.allowsRestarts(namespace)) {
      if (isBad(data.v) && before !== undefined)
        throw new Error(`${data.v} reached ${namespace}, where it cannot be judged`);
    } else if (app.isHealthy(cluster.now) && app.value !== data.v && !wasRestarted) {
      const holders = [...cluster.copies.keys()].filter((name) => cluster.valueIn(name) === data.v);
      const inSameTry = this.canaries.filter((each) => !each.isEarlier && each.data.v === data.v);
      const allowed = new Set([
        namespace,
        ...this.batch,
        ...holders,
        ...inSameTry.flatMap((each) => [...each.allowed]),
      ]);
      this.canaries.push({ namespace, app, data, allowed, isEarlier: false });
      this.tally.canaries++;
    }
  }

  /** A batch is no larger than the spec allows, or the first could be everyone. */
  private checkBatch(namespaces: string[]) {
    this.batch = namespaces;
    const waves = new Set(namespaces.map((name) => this.waveOf(name)));
    if (namespaces.length > this.simulation.intent.strategy.batchSize || waves.size > 1)
      throw new Error(`${namespaces.join()} are one batch`);
  }

  /** With every fault ended, a rollback has left the harmful value in no copy of ours. */
  checkRollback() {
    const { rollout, cluster, data } = this.simulation;
    if (rollout.phase !== 'RolledBack' || this.simulation.valueOfRevision(rollout.stableRevision) === data.v) return;
    const isOurs = ({ metadata }) => metadata.annotations['propagator.platform.dev/owner'] !== undefined;
    const canRollBack = cluster.revisions.has(rollout.stableRevision);
    const left = [...cluster.copies].find(
      ([, copy]) => canRollBack && isOurs(copy) && isDeepStrictEqual(copy.data, data),
    );
    if (left) throw new Error(`the rollback left ${data.v} in ${left[0]}`);
  }

  private checkStatus() {
    const { rollout, cluster } = this.simulation;
    // A new CR that finds the same content everywhere has no reason to doubt it.
    const isEverywhere = ({ data }: Canary) =>
      [...cluster.namespaces.values()].every(
        ({ name, labels }) => labels.member !== 'true' || cluster.valueIn(name) === data.v,
      );
    this.canaries = this.canaries.filter((each) => !each.outlivedStatus || !isEverywhere(each));
    if (rollout?.phase !== 'Complete' || this.canaries.length === 0) return;
    const stable = this.simulation.valueOfRevision(rollout.stableRevision);
    const hadTime = ({ namespace }: Canary) =>
      this.simulation.intent.strategy.waves[this.waveOf(namespace)]?.pauseSeconds > 0;
    if (this.canaries.some((each) => !each.isEarlier && each.data.v === stable && (isBad(stable) || hadTime(each))))
      throw new Error(`${stable} became the stable revision, although it had a canary`);
    this.canaries = this.canaries.filter(({ data }) => data.v !== stable);
  }
}
