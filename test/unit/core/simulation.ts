import { revisionOn } from '../../../src/core/plan/observed.ts';
import { assessSource } from '../../../src/core/plan/source.ts';
import { judgeAgainst } from '../../../src/core/plan/target.ts';
import { UNDONE } from '../../../src/core/workloads/health.ts';
import { withBatch } from '../../../src/syncer/rollout/batches.ts';
import { begin } from '../../../src/syncer/rollout/begin.ts';
import { dueRestarts, withAnnounced, withMade, withSeen } from '../../../src/syncer/rollout/restart-list.ts';
import { bringsNewContent } from '../../../src/syncer/rollout/restarts.ts';
import { hasWork, nextStep } from '../../../src/syncer/rollout/step.ts';
import { documentOf, intentOf, Scene } from './fixtures.ts';

export const namesOf = (count) => Array.from({ length: count }, (_, index) => `n${String(index).padStart(2, '0')}`);
export const workloadIn = (name) => `Deployment/${name}/web`;

const namespaceIn = (key) => key.split('/')[1];

/**
 * Drives the state machine against a Scene and a clock of its own, in the order of the syncer's pass. Each namespace
 * has one workload, which is healthy unless the value that it was last restarted with begins with "bad". The state
 * goes through JSON at every step, as it does through the status.
 */
export class Simulation {
  readonly scene: Scene;
  readonly batches: { time: number; namespaces: string[]; value: string }[] = [];
  /** Namespaces that refuse the write of their copy. */
  readonly refusing = new Set<string>();
  /** Namespaces that refuse the restart of their workload. */
  readonly refusingRestarts = new Set<string>();
  /** Namespaces where a write lands without a reply, and the copy then cannot be read. */
  readonly cutOff = new Set<string>();
  readonly failures = new Map();
  readonly revisions = new Map<number, string>();
  /** What each workload was last restarted with. */
  readonly running = new Map<string, { revision: number; value: string }>();
  /** Restarts that gave a workload the value that it already ran with. */
  needlessRestarts = 0;
  /** Workloads whose restart has been taken back. */
  private readonly undone = new Set<string>();
  private readonly unread = new Set<string>();
  private spec = {};
  intent;
  rollout;
  value = 'v1';
  now = 1_000_000;

  constructor(
    readonly names: string[],
    strategy: object,
  ) {
    this.scene = new Scene(names);
    this.setStrategy(strategy);
  }

  setSpec(spec) {
    this.spec = { ...this.spec, ...spec };
    this.intent = intentOf({ targets: [{ namespace: 'n*' }], ...this.spec });
    return this;
  }

  setStrategy(strategy) {
    return this.setSpec({ strategy: { type: 'rolling', ...strategy } });
  }

  /** As in the syncer, new content ends every backoff. */
  change(value) {
    if (value !== this.value) for (const failure of this.failures.values()) failure.retryAt = 0;
    this.value = value;
    this.batches.length = 0;
    return this;
  }

  /** As `kubectl rollout undo` does, for a workload that is down. */
  undo(name) {
    if (this.healthIn(name).state === 'healthy') return;
    this.running.set(name, { revision: 0, value: 'earlier' });
    this.undone.add(name);
  }

  values() {
    return this.names.map((name) => this.scene.objects.get(name)?.data.v);
  }

  /** One pass. Returns when the next is due. */
  step() {
    const { scene, intent, now, failures } = this;
    const begun = begin(this.rollout, intent, this.wanted(), now)!;
    this.revisions.set(begun.revision, this.wanted());
    const stable = this.revisions.get(begun.stableRevision!);
    const payload = stable ? assessSource(intent, documentOf({ v: stable }), scene.policy).payload! : undefined;
    const step = nextStep(this.restartListed(begun), {
      intent,
      namespaces: scene.namespaces,
      plan: this.plan(),
      againstStable: payload && judgeAgainst(scene.inputs(intent, now), payload, {}),
      supplied: true,
      hindered: false,
      failures,
      health: new Map(
        this.names.map((name) => [workloadIn(name), this.undone.has(name) ? UNDONE : this.healthIn(name)]),
      ),
      now,
    });

    let rollout = this.write(step.rollout, step.urgent, begun.revision);
    rollout = this.write(rollout, step.fallbacks, rollout.stableRevision);
    for (const batch of step.batches) {
      const namespaces = batch.changes.map(({ place }) => place.namespace);
      const retry = batch.retry && namespaces.every((name) => this.refusing.has(name));
      rollout = this.write(rollout, batch.changes, rollout.revision);
      rollout = withBatch(rollout, intent.strategy, { ...batch, retry }, now);
      this.batches.push({ time: now, namespaces, value: this.value });
    }
    this.rollout = JSON.parse(JSON.stringify(hasWork(step) ? this.restartListed(rollout) : rollout));
    return hasWork(step)
      ? now
      : Math.min(step.wakeAt, ...[...failures.values()].map(({ retryAt }) => retryAt).filter((at) => at > now));
  }

  /** Runs until nothing is due, or for so many seconds. */
  run(seconds = Number.POSITIVE_INFINITY) {
    const end = this.now + seconds * 1000;
    for (let passes = 0; passes < 5000; passes++) {
      const next = this.step();
      if (next > end || next === Number.POSITIVE_INFINITY) {
        if (Number.isFinite(end)) this.now = end;
        return this;
      }
      this.now = next;
    }
    throw new Error('the rollout never came to rest');
  }

  private wanted() {
    return this.revisions.get(this.intent.pinnedRevision) ?? this.value;
  }

  private plan() {
    for (const name of this.unread) if (!this.cutOff.has(name)) this.unread.delete(name);
    const { targets, leftovers } = this.scene.plan(this.intent, { v: this.wanted() }, this.now);
    const asSeen = (verdict) =>
      this.unread.has(verdict.place.namespace) ? { action: 'read', place: verdict.place } : verdict;
    return { targets: targets.map(asSeen), leftovers };
  }

  private healthIn(name) {
    return { state: this.running.get(name)?.value.startsWith('bad') ? 'rolling' : 'healthy', detail: 'down' } as const;
  }

  private fail(key, revision) {
    const attempts = (this.failures.get(key)?.attempts ?? 0) + 1;
    this.failures.set(key, { attempts, retryAt: this.now + 100, revision, message: 'refused' });
  }

  /** Lists the restarts, whether or not the writes then land. */
  private write(rollout, changes, revision) {
    const disturbances = changes
      .filter((change) => this.intent.strategy.restartWorkloads && bringsNewContent(change, revision, rollout))
      .map(({ place: { namespace } }) => {
        const isRestarted = this.running.get(namespace)?.revision === revision;
        const affected = isRestarted ? [] : [{ workload: workloadIn(namespace), health: this.healthIn(namespace) }];
        return { namespace, copy: 'app', revision, affected };
      });
    const announced = withAnnounced(rollout, this.intent, disturbances);
    for (const change of changes) {
      const { key, namespace } = change.place;
      if (!this.refusing.has(namespace)) this.scene.apply(change, revision);
      if (this.cutOff.has(namespace)) this.unread.add(namespace);
      if (this.refusing.has(namespace) || this.cutOff.has(namespace)) this.fail(key, rollout.revision);
      else this.failures.delete(key);
    }
    return announced;
  }

  private restartListed(stored) {
    const { targets } = this.plan();
    const findCopy = ({ workload }) => {
      const name = namespaceIn(workload);
      const object = this.unread.has(name) ? undefined : this.scene.objects.get(name);
      return { verdict: targets.find(({ place }) => place.namespace === name), stamp: object && revisionOn(object) };
    };
    const rollout = withSeen(stored, findCopy);
    const due = this.intent.suspended ? [] : dueRestarts(rollout, findCopy);
    const made = due.filter((restart) => this.restart(restart));
    // A restart takes a moment, so it is never as old as its rollout.
    return withMade(rollout, made, this.now + 1);
  }

  private restart({ workload, revision }) {
    const name = namespaceIn(workload);
    if (this.failures.get(workload)?.retryAt > this.now) return false;
    if (this.refusingRestarts.has(name)) {
      this.fail(workload, revision);
      return false;
    }
    this.failures.delete(workload);
    this.undone.delete(name);
    const [before, value] = [this.running.get(name), this.scene.objects.get(name).data.v];
    if (before?.revision === revision) return true;
    if (before?.value === value) this.needlessRestarts++;
    this.running.set(name, { revision, value });
    return true;
  }
}
