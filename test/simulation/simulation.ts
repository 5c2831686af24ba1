// Runs the core's `decide` against a cluster in memory and a clock of its own, in the order of the syncer's pass.
import { hasActions } from '../../src/core/actions.ts';
import { Document } from '../../src/core/content/document.ts';
import { encodeRevision } from '../../src/core/content/revision.ts';
import { decide } from '../../src/core/decide.ts';
import { FAILURE_KEY } from '../../src/core/failures.ts';
import { released } from '../../src/core/plan/marks.ts';
import { outcomeOf } from '../../src/core/plan/outcome.ts';
import { revisionsToRead } from '../../src/core/rollout/content.ts';
import { readRollout } from '../../src/core/rollout/stored.ts';
import { rolloutStatusOf } from '../../src/core/status/status.ts';
import { steeringOf } from '../../src/shared/api/approval.ts';
import { intentOf, sourcesWith } from '../unit/core/fixtures.ts';
import { Cluster, contentWith, isBad } from './cluster.ts';

export const namesOf = (count) => Array.from({ length: count }, (_, index) => `n${String(index).padStart(2, '0')}`);

const NEVER = Number.POSITIVE_INFINITY;
const RETRY_MS = 100;
const CRASH = Symbol('crash');

const dataOf = ({ entries }) => Object.fromEntries([...entries].map(([key, { value }]) => [key, value]));
const storedRevisions = new Map<string, Document>();

export class Simulation {
  readonly cluster: Cluster;
  readonly batches: { time: number; namespaces: string[]; value: string }[] = [];
  /** Namespaces that refuse the write of their copy. */
  readonly refusing = new Set<string>();
  /** Namespaces that refuse the restart of their workload. */
  readonly refusingRestarts = new Set<string>();
  /** Namespaces where a write lands without a reply, and the copy then cannot be read. */
  readonly cutOff = new Set<string>();
  /** Namespaces whose workloads cannot be read. */
  readonly blind = new Set<string>();
  /** Namespaces for which Prometheus has no data. */
  readonly unmeasured = new Set<string>();
  /** Restarts that gave a workload the value that it already ran with. */
  needlessRestarts = 0;
  passes = 0;
  decisions = 0;
  /** Asked before each write, that of the status too. */
  crashes = () => false;
  /** Told of the namespaces of each batch, and of each write before it lands. */
  onBatch = (_namespaces: string[]) => {};
  onWrite = (_namespace: string, _data: any) => {};
  onPass = () => {};
  /** The shortest sleep. A long one stands for a busy syncer, and saves passes. */
  tickMs = 0;

  intent;
  data = { v: 'v1', other: 'x' };
  /** Of the CR. */
  annotations = {};
  /** As `value other`: the content with which a rollout last completed. */
  stableContent: string | undefined;
  /** All with which one has. */
  readonly completedContents = new Set<string>();
  /** `status.rollout`, as it is stored. */
  rollout;
  report;
  /** Stands for the revision key. */
  key = 'k';
  private uid = 0;
  private spec = {};
  // What a crash loses.
  private unsaved;
  private failures = new Map();
  private done = new Set<string>();
  private readonly samples = new Map();

  constructor(
    readonly names: string[],
    strategy: object,
    startMs = 0,
  ) {
    this.cluster = new Cluster(startMs);
    for (const name of names) this.cluster.setNamespace(name);
    for (const name of names) this.cluster.deploy(name, 0);
    this.setStrategy(strategy);
  }

  setSpec(spec) {
    this.spec = { ...this.spec, ...spec };
    const intent = intentOf({ targets: [{ namespace: 'n*' }], ...this.spec });
    this.intent = { ...intent, owner: { ...intent.owner, uid: `uid-${this.uid}` } };
    return this.retryAll();
  }

  setStrategy(strategy) {
    return this.setSpec({ strategy: { type: 'rolling', ...strategy } });
  }

  change(v, other = this.data.other) {
    if (v !== this.data.v || other !== this.data.other) this.retryAll();
    this.data = { v, other };
    this.batches.length = 0;
    return this;
  }

  /** The CR is made again, with or without its copies having been released. */
  loseStatus(releases: boolean) {
    const { copies, revisions } = this.cluster;
    for (const [name, { metadata, data }] of releases ? copies : [])
      this.cluster.put(name, released(metadata, this.intent.owner), data);
    revisions.clear();
    this.uid++;
    this.rollout = undefined;
    this.crash();
    return this.setSpec({ pinnedRevision: undefined });
  }

  crash() {
    [this.unsaved, this.failures, this.done] = [undefined, new Map(), new Set()];
    this.cluster.lost.clear();
    this.samples.clear();
  }

  values() {
    return this.names.map((name) => this.cluster.valueIn(name));
  }

  valueOfRevision(revision) {
    const stored = this.cluster.revisions.get(revision)?.content.entries.get('v');
    return stored && atob(stored.value);
  }

  /** As `value other`. */
  contentOfRevision(revision) {
    const entries = this.cluster.revisions.get(revision)?.content.entries;
    return entries && ['v', 'other'].map((key) => atob(entries.get(key)!.value)).join(' ');
  }

  servesStableContent() {
    return this.isReturnTo(Object.values(dataOf(this.report.content.payload)).join(' '));
  }

  isReturnTo(content: string) {
    return (
      content === this.stableContent ||
      (this.intent.pinnedRevision !== undefined && this.completedContents.has(content))
    );
  }

  /** One pass. Returns when the next is due. */
  step() {
    this.passes++;
    try {
      const decision = this.observeAndDecide();
      this.apply(decision);
      return decision.wakeAt;
    } catch (error) {
      if (error !== CRASH) throw error;
      this.crash();
      return this.cluster.now;
    } finally {
      this.onPass();
    }
  }

  /** Runs until nothing is due, or for so many seconds. */
  run(seconds = NEVER) {
    const { cluster } = this;
    const end = cluster.now + seconds * 1000;
    for (let passes = 0; passes < 5000; passes++) {
      const due = this.step();
      const next = due > cluster.now ? Math.max(due, cluster.now + this.tickMs) : cluster.now;
      if (next > end || next === NEVER) {
        if (Number.isFinite(end)) cluster.now = end;
        return this;
      }
      cluster.now = next;
    }
    throw new Error('the rollout never came to rest');
  }

  private retryAll() {
    for (const failure of this.failures.values()) failure.retryAt = 0;
    return this;
  }

  private fail(key, revision?) {
    const before = this.failures.get(key);
    const attempts = (before?.attempts ?? 0) + 1;
    const retryAt = this.cluster.now + RETRY_MS;
    this.failures.set(key, {
      attempts,
      retryAt,
      revision: revision ?? before?.revision,
      reason: 'Forbidden',
      message: 'refused',
    });
  }

  /** It lists a namespace's workloads only once a decision has missed them, as the syncer does. */
  private observeAndDecide() {
    const { cluster, intent, failures } = this;
    const { now } = cluster;
    const state = readRollout(this.unsaved ?? this.rollout, now);
    for (const name of cluster.unread) {
      const key = `ConfigMap/${name}/app`;
      if (!this.cutOff.has(name)) cluster.unread.delete(name);
      else if ((failures.get(key)?.retryAt ?? 0) <= now) this.fail(key);
    }
    const listed = new Map();
    // Those of the last pass first, which saves most of the rounds.
    for (const name of this.report?.listed ?? [])
      if (!this.blind.has(name)) listed.set(name, cluster.workloadsIn(name));
    const observed: any = {
      view: cluster.view,
      sources: sourcesWith(intent, contentWith(this.data)),
      revisions: new Map(
        revisionsToRead(intent, state, steeringOf(this.annotations)).map((each) => [
          each,
          cluster.revisions.get(each) ?? 'missing',
        ]),
      ),
      workloads: { listed, listedEarlier: listed, read: new Map() },
      steering: steeringOf(this.annotations),
      samples: this.samples,
      failures,
      done: this.done,
      fingerprint: (checksum) => this.key + checksum,
    };
    for (;;) {
      const decision = decide(intent, observed, state, now);
      this.decisions++;
      const { namespaces, workloads } = decision.unread;
      if (namespaces.size + workloads.size === 0) {
        this.report = { ...decision.report, listed: [...listed.keys()] };
        return decision;
      }
      const reads = [
        ...[...namespaces].map((name) => [name, FAILURE_KEY.listWorkloads(name)]),
        ...[...workloads].map(([key, { namespace }]) => [namespace, FAILURE_KEY.readWorkload(key)]),
      ];
      for (const [name, key] of reads) {
        if (this.blind.has(name)) this.fail(key, decision.nextState?.revision);
        else listed.set(name, cluster.workloadsIn(name));
        if (!this.blind.has(name)) failures.delete(key);
      }
    }
  }

  private mayCrash() {
    if (this.crashes()) throw CRASH;
  }

  private measure({ due }) {
    for (const [key, { namespace }] of due) {
      const errors = Number(isBad(this.cluster.apps.get(namespace)?.value));
      const answer = this.unmeasured.has(namespace)
        ? { lack: 'has no data' }
        : { range: { lowest: errors, highest: errors } };
      this.samples.set(key, { askedAt: this.cluster.now, ...answer });
    }
  }

  private apply({ actions, report, storeFirst, nextState, metrics }) {
    const { cluster, intent } = this;
    this.measure(metrics);
    const status = rolloutStatusOf(report);
    for (const key of this.failures.keys()) if (!report.failures.has(key)) this.failures.delete(key);
    if (!hasActions(actions) && report.failures.size === 0) this.done.clear();
    if (!hasActions(actions) || storeFirst) {
      this.mayCrash();
      [this.rollout, this.unsaved] = [status, undefined];
    } else {
      this.unsaved = status;
    }

    if (status?.phase === 'Complete' && report.content.payload)
      this.stableContent = Object.values(dataOf(report.content.payload)).join(' ');
    if (this.stableContent) this.completedContents.add(this.stableContent);

    for (const { kind, changes } of actions.deliveries)
      if (kind === 'batch') this.onBatch(changes.filter(({ payload }) => payload).map(({ place }) => place.namespace));
    for (const { revision, ...content } of actions.storeRevisions) {
      this.mayCrash();
      const address = { kind: 'Secret', namespace: 'system', name: 'revision' } as const;
      const id = `${intent.sources[0].name} ${content.payload.checksum}`;
      if (!storedRevisions.has(id)) storedRevisions.set(id, Document.of(encodeRevision(address, intent, content)));
      cluster.revisions.set(revision, storedRevisions.get(id)!);
    }
    for (const { kind, revision, changes } of actions.deliveries) {
      const namespaces = changes.map(({ place }) => place.namespace);
      if (kind === 'batch') this.batches.push({ time: cluster.now, namespaces, value: this.data.v });
      for (const change of changes) {
        const data = change.payload ? dataOf(change.payload) : change.observed.data;
        this.write(change, change.place.key, nextState?.revision, () => {
          if (change.payload) this.onWrite(change.place.namespace, data);
          const outcome: any = outcomeOf(change, intent.owner, revision, cluster.now);
          if (outcome === 'absent') cluster.copies.delete(change.place.namespace);
          else cluster.put(change.place.namespace, outcome.metadata, data);
        });
      }
    }
    for (const restart of actions.restarts) this.restart(restart);
    for (const { place, observed, edit } of actions.metadataUpdates) {
      const update = () => cluster.put(place.namespace, edit(observed.metadata), observed.data);
      this.write({ place }, FAILURE_KEY.updateMetadata(place.key), nextState.revision, update);
    }
    for (const { id, revision } of actions.deleteRevisions) {
      this.mayCrash();
      cluster.revisions.delete(revision);
      this.done.add(id);
    }
  }

  private write({ place: { namespace } }, failureKey, revision, land) {
    this.mayCrash();
    if (!this.refusing.has(namespace)) land();
    if (this.cutOff.has(namespace)) this.cluster.unread.add(namespace);
    if (this.refusing.has(namespace) || this.cutOff.has(namespace)) this.fail(failureKey, revision);
    else this.failures.delete(failureKey);
  }

  private restart({ id, workload: { key, namespace }, mark }) {
    this.mayCrash();
    if (this.refusingRestarts.has(namespace)) return this.fail(key);
    const [app, value] = [this.cluster.apps.get(namespace)!, this.cluster.valueIn(namespace)];
    this.failures.delete(key);
    this.done.add(id);
    if (app.value === value) this.needlessRestarts++;
    app.restart(mark, value, this.cluster.now);
  }
}
