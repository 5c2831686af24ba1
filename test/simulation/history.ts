// One random history of a gated CR: what users and the cluster do to it, and then a calm end in which good content must
// arrive. The same seed always gives the same history.
import { HOLD } from '../../src/shared/api/markers.ts';
import { Random } from '../cluster/model/random.ts';
import { isBad, isLate } from './cluster.ts';
import { Referee } from './referee.ts';
import { namesOf, Simulation } from './simulation.ts';
import { Steering } from './steering.ts';

const P = 'propagator.platform.dev/';
const POD_START_MS = 1000;
const PAUSE_SECONDS = 6;
/** Longer than the slowest rollout that can be drawn. */
const ENOUGH_SECONDS = 180;
const VALUES = ['v1', 'good', 'bad', 'bad', 'bad', 'bad2', 'late'];
const RINGS = ['canary', 'early', 'none'];
const WAVES = [[], ['canary'], ['canary'], ['canary', 'early'], ['early']];
const FAULTS = ['refusing', 'refusingRestarts', 'cutOff', 'blind', 'unmeasured'];

export class History {
  readonly story: string[] = [];
  readonly simulation: Simulation;
  readonly referee: Referee;
  readonly steering: Steering;
  private readonly random: Random;
  private readonly names: string[];
  /** Namespaces whose pods somebody has started on other content than ours. Only their copy shows that. */
  private readonly tamperedWith = new Set<string>();
  private readonly backups: Map<string, any>;
  private readonly namespaces = new Map<string, { ring: string; isMember: boolean; allowsRestarts: boolean }>();
  /** Whether anything has happened that may make good content fail the gate. */
  private isDisturbed = false;

  constructor(seed: number) {
    this.random = new Random(seed);
    const { random } = this;
    this.names = namesOf(random.pick([2, 3, 3, 4]));
    this.simulation = new Simulation(this.names, {}, POD_START_MS);
    this.simulation.tickMs = 1200;
    this.steering = new Steering(random, this.simulation);
    this.simulation.cluster.symptoms = this.steering.symptoms;
    this.referee = new Referee(this.simulation, this.steering);
    const { simulation } = this;
    const needsConsent = random.chance(20);
    for (const name of this.names) {
      this.setNamespace(name, { ring: random.pick(RINGS), isMember: true, allowsRestarts: random.chance(60) });
      simulation.cluster.apps.delete(name);
    }
    // The first revision goes out at once, before there is a gate or a workload.
    simulation.setSpec({
      targets: undefined,
      namespaceSelector: { matchLabels: { member: 'true' } },
      authorization: needsConsent ? 'consent' : 'author',
      deletionPolicy: random.pick(['delete', 'orphan']),
      conflictPolicy: 'overwrite',
      revisionHistoryLimit: 3,
      strategy: {},
    });
    simulation.run();
    this.backups = new Map(simulation.cluster.copies);
    for (const name of this.names) if (random.chance(80)) simulation.cluster.deploy(name, 0);
    this.note(
      'start',
      [...this.namespaces],
      [...simulation.cluster.apps.keys()],
      simulation.intent.authorization,
      simulation.intent.onRemoval,
      this.steering.symptoms,
    );
    simulation.setSpec(this.steering.spec);
    this.editStrategy();
    simulation.run();
  }

  play() {
    const { random, simulation } = this;
    const crashRate = random.pick([0, 0, 10, 30]);
    simulation.crashes = () => crashRate > 0 && random.chance(crashRate);
    this.editSource();
    for (let moves = random.pick([2, 4, 6, 8]); moves > 0; moves--) {
      const [passes, seconds] = [random.pick([0, 1, 2, 3]), random.pick([0, 0, 0.5, 2, 8])];
      this.note('run', { passes, seconds });
      if (seconds > 0) simulation.run(seconds);
      else for (let pass = 0; pass < passes; pass++) simulation.step();
      const [move, name] = [random.pick(History.MOVES), random.pick(this.names)];
      this.note(move, name, simulation.rollout?.phase);
      this[move](name);
    }
    simulation.run(random.pick([1, 8]));
    this.calmDown();
    this.referee.checkRollback();
    this.expectDelivery();
  }

  private static readonly MOVES = [
    'editSource',
    'editSource',
    'editOtherKey',
    'editStrategy',
    'approve',
    'approve',
    'emptyOtherKey',
    'pin',
    'suspend',
    'relabel',
    'toggleTarget',
    'hold',
    'holdAll',
    'liftHolds',
    'mendByHand',
    'damageCopy',
    'deleteCopy',
    'restoreCopy',
    'toggleNamespace',
    'toggleConsent',
    'toggleBroken',
    'toggleScale',
    'deleteWorkload',
    'deployAgain',
    'undo',
    'toggleFault',
    'toggleFault',
    'loseStatus',
    'loseKey',
    'loseStableRevision',
  ];

  private note(...what) {
    this.story.push(what as any);
  }

  private setNamespace(name, change = {}, createdAt?) {
    const now = { ...this.namespaces.get(name)!, ...change };
    this.namespaces.set(name, now);
    const annotations = {
      [`${P}accept-from`]: 'home',
      ...(now.allowsRestarts && { [`${P}accept-restarts-from`]: 'home' }),
    };
    this.simulation.cluster.setNamespace(
      name,
      { labels: { ring: now.ring, member: String(now.isMember) }, annotations },
      createdAt,
    );
  }

  private exists(name) {
    return this.simulation.cluster.namespaces.has(name);
  }

  private disturb(name) {
    this.isDisturbed = true;
    this.referee.lostSightOf(name);
  }

  private change(v, other?) {
    this.note(v, other);
    const { simulation } = this;
    if (v !== simulation.data.v || other !== undefined) this.referee.anotherTry();
    simulation.change(v, other);
    this.steering.noteSource();
  }

  editSource() {
    this.change(this.random.pick(VALUES));
  }

  editOtherKey() {
    this.change(this.simulation.data.v, this.simulation.data.other === 'x' ? 'y' : 'x');
  }

  emptyOtherKey() {
    if (this.simulation.data.other !== '') this.change(this.simulation.data.v, '');
  }

  approve() {
    this.steering.approve();
  }

  editStrategy() {
    const { random, simulation, referee } = this;
    const waves = random.pick(WAVES).map((name) => ({
      name,
      namespaceSelector: { matchLabels: { ring: name } },
      pauseSeconds: random.pick([0, PAUSE_SECONDS]),
    }));
    const strategy = this.steering.applyTo({
      type: random.pick(['rolling', 'rolling', 'rolling', 'immediate']),
      batchSize: random.pick([1, 1, 2]),
      intervalSeconds: random.pick([0, 0, 2]),
      waves,
      healthGate: { timeoutSeconds: random.pick([3, 4]), onFailure: random.pick(['rollback', 'halt']) },
    });
    this.note(strategy);
    if (simulation.rollout?.failedWorkload) referee.anotherTry();
    referee.forgetPauses();
    simulation.setStrategy(strategy);
  }

  pin() {
    const { simulation } = this;
    const stored = simulation.rollout?.history?.map(({ revision }) => revision) ?? [];
    const pinnedRevision =
      simulation.intent.pinnedRevision || stored.length === 0 ? undefined : this.random.pick(stored);
    this.note(pinnedRevision);
    this.referee.anotherTry();
    simulation.setSpec({ pinnedRevision });
  }

  suspend() {
    this.simulation.setSpec({ suspend: !this.simulation.intent.suspended });
  }

  relabel(name) {
    if (this.exists(name)) this.setNamespace(name, { ring: this.random.pick(RINGS) });
    this.referee.forgetPauses();
  }

  toggleTarget(name) {
    if (this.exists(name)) this.setNamespace(name, { isMember: !this.namespaces.get(name)!.isMember });
    this.disturb(name);
  }

  toggleConsent(name) {
    if (this.exists(name)) this.setNamespace(name, { allowsRestarts: !this.namespaces.get(name)!.allowsRestarts });
    this.disturb(name);
  }

  toggleNamespace(name) {
    const { cluster } = this.simulation;
    if (this.exists(name)) cluster.deleteNamespace(name);
    else this.setNamespace(name, {}, cluster.now + 1);
    this.disturb(name);
  }

  hold(name) {
    this.simulation.cluster.edit(name, { annotations: { [HOLD]: 'indefinitely' } });
  }

  holdAll() {
    for (const name of this.names) this.hold(name);
  }

  liftHolds() {
    for (const name of this.names) this.simulation.cluster.edit(name, { annotations: { [HOLD]: undefined } });
  }

  mendByHand(name) {
    const { cluster } = this.simulation;
    if (!cluster.copies.has(name)) return;
    this.hold(name);
    this.tamperedWith.add(name);
    cluster.edit(name, { data: { v: 'by hand' } });
    if (cluster.apps.has(name)) cluster.apps.get(name)!.value = 'by hand';
    this.disturb(name);
  }

  damageCopy(name) {
    this.simulation.cluster.edit(name, { data: { other: 'damaged' } });
    this.disturb(name);
  }

  deleteCopy(name) {
    const { cluster } = this.simulation;
    if (this.tamperedWith.has(name) || cluster.unread.has(name)) this.referee.forget(name);
    cluster.deleteCopy(name);
    this.disturb(name);
  }

  /** From a backup of the first revision. The pods are deleted, and come up on it. */
  restoreCopy(name) {
    const { cluster } = this.simulation;
    const backup = this.backups.get(name);
    if (!this.exists(name) || this.simulation.intent.owner.uid !== backup.metadata.annotations[`${P}owner-uid`]) return;
    if (cluster.apps.get(name)?.value !== cluster.valueIn(name) || cluster.unread.has(name)) this.referee.forget(name);
    this.tamperedWith.add(name);
    cluster.put(name, backup.metadata, backup.data);
    if (cluster.apps.has(name)) cluster.apps.get(name)!.value = backup.data.v;
    this.disturb(name);
  }

  toggleBroken(name) {
    const app = this.simulation.cluster.apps.get(name);
    if (app) app.isBroken = !app.isBroken;
    this.isDisturbed = true;
  }

  toggleScale(name) {
    const app = this.simulation.cluster.apps.get(name);
    if (app) app.isScaledToZero = !app.isScaledToZero;
    this.disturb(name);
  }

  deleteWorkload(name) {
    this.simulation.cluster.apps.delete(name);
    this.disturb(name);
  }

  deployAgain(name) {
    if (this.exists(name)) this.simulation.cluster.deploy(name);
    this.disturb(name);
  }

  undo(name) {
    const { apps, now } = this.simulation.cluster;
    if (apps.get(name)?.isHealthy(now) === false) apps.get(name)!.undo();
    this.disturb(name);
  }

  toggleFault(name) {
    const fault = this.random.pick(FAULTS);
    this.note(fault);
    if (!this.simulation[fault].delete(name)) this.simulation[fault].add(name);
    this.isDisturbed ||= fault === 'refusingRestarts' || fault === 'unmeasured';
  }

  loseStatus() {
    const releases = this.random.chance(50);
    this.note({ releases });
    this.simulation.loseStatus(releases);
    this.referee.statusLost();
    this.isDisturbed = true;
  }

  loseKey() {
    this.simulation.key = `k${this.story.length}/`;
    this.simulation.crash();
  }

  loseStableRevision() {
    const { cluster, rollout } = this.simulation;
    const stable = cluster.revisions.get(rollout?.stableRevision);
    if (!stable || isBad(this.simulation.valueOfRevision(rollout.stableRevision))) return;
    cluster.revisions.delete(rollout.stableRevision);
    this.lostContent = Object.fromEntries([...stable.content.entries].map(([key, { value }]) => [key, atob(value)]));
    this.isDisturbed = true;
  }

  private lostContent;

  /** Ends every fault, and lifts everything that people have put in the way. */
  private calmDown() {
    const { simulation } = this;
    const { cluster } = simulation;
    this.note('calm down');
    for (const fault of FAULTS) simulation[fault].clear();
    for (const name of this.names) {
      const { isMember, allowsRestarts } = this.namespaces.get(name)!;
      if (!this.exists(name)) this.toggleNamespace(name);
      if (!isMember || !allowsRestarts) this.setNamespace(name, { isMember: true, allowsRestarts: true });
    }
    for (const app of cluster.apps.values()) Object.assign(app, { isBroken: false, isScaledToZero: false });
    this.liftHolds();
    if (simulation.intent.pinnedRevision) this.pin();
    if (simulation.intent.suspended) this.suspend();
    if (simulation.data.other === '') this.editOtherKey();
    this.runToEnd();
  }

  /** A person gives each approval that is asked for. */
  private runToEnd() {
    const { simulation } = this;
    for (let seconds = 0; seconds < ENOUGH_SECONDS; seconds += ENOUGH_SECONDS / 6) {
      this.steering.approve();
      simulation.run(ENOUGH_SECONDS / 6);
    }
  }

  private expectDelivery() {
    const { simulation } = this;
    const { cluster } = simulation;
    if (simulation.report.blocker?.reason === 'RevisionMissing') {
      this.change(this.lostContent.v, this.lostContent.other);
      this.runToEnd();
    }
    // With the key gone too, nothing may be left to know that content by. The status names the other way out.
    if (simulation.report.blocker?.reason === 'RevisionMissing' && simulation.key !== 'k') {
      simulation.setStrategy(
        this.steering.applyTo({ waves: [], healthGate: { timeoutSeconds: 3, onFailure: 'halt' } }),
      );
      this.runToEnd();
    }
    const isHarmful = isBad(simulation.data.v) || isLate(simulation.data.v);
    const needsFix = isHarmful || (this.isDisturbed && simulation.rollout.failedWorkload !== undefined);
    if (needsFix) {
      this.change('fixed');
      this.runToEnd();
    }
    const { v } = simulation.data;
    // Under consent, a released copy that somebody has edited is not ours to overwrite.
    const skipped = simulation.report.plan.targets
      .filter(({ action }) => action === 'skip')
      .map(({ place }) => place.namespace);
    const behind = this.names.filter(
      (name) =>
        !skipped.includes(name) &&
        (cluster.valueIn(name) !== v || (needsFix && (cluster.apps.get(name)?.value ?? v) !== v)),
    );
    if (behind.length > 0 || (simulation.rollout.phase !== 'Complete' && skipped.length < this.names.length))
      throw new Error(
        `${v} is good, and the rollout ended ${simulation.rollout.phase}, with [${behind.join()}] behind`,
      );
  }
}
