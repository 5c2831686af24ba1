// A cluster in memory, as far as one CR sees it: namespaces, the ConfigMap `app` in each, and Deployments that read `v`.
import { Document } from '../../src/core/content/document.ts';
import { PlanCache } from '../../src/core/plan/cache.ts';
import { observeObject } from '../../src/core/plan/observed.ts';
import { placeOf } from '../../src/core/plan/verdict.ts';
import { OWNER } from '../../src/shared/api/markers.ts';
import { namespaceOf } from '../../src/shared/api/targets.ts';
import { policyOf } from '../unit/core/fixtures.ts';

export const workloadIn = (name) => `Deployment/${name}/web`;

/** Pods never turn ready on such a value. */
export const isBad = (value) => value?.startsWith('bad') ?? false;
/** On such a value they turn ready, and are down again so long after they started. */
export const isLate = (value) => value?.startsWith('late') ?? false;
const LATE_MS = 2500;

/** How a bad value shows: pods never turn ready, crash soon after, serve errors, or reload it in place and then crash. */
export type Symptoms = 'at once' | 'after a while' | 'in metrics' | 'on reload';

const POLICY = policyOf({ WORKLOAD_RESTARTS: 'on', METRIC_QUERIES: '{"errors": "errors"}' });
const contents = new Map<string, Document>();

/** Hashing is most of what a short history would cost, so each content is hashed once. */
export function contentWith(data) {
  const key = Object.values(data).join('/');
  if (!contents.has(key)) {
    const object = { metadata: { namespace: 'home', name: 'app', resourceVersion: key }, data };
    contents.set(key, Document.of(object));
  }
  return contents.get(key)!;
}

export class App {
  mark: string | undefined;
  /** Down for a reason of its own. */
  isBroken = false;
  isScaledToZero = false;
  private before: object | undefined;
  private reloadedAt = 0;

  constructor(
    readonly uid: string,
    /** What its pods read when they started. */
    public value: string | undefined,
    private startedAt: number,
    private readonly startMs: number,
    private readonly symptoms: Symptoms,
  ) {}

  see(value, now) {
    if (this.symptoms === 'on reload' && value !== this.value) Object.assign(this, { value, reloadedAt: now });
  }

  restart(mark, value, now) {
    this.before = { mark: this.mark, value: this.value, startedAt: this.startedAt };
    Object.assign(this, { mark, value, startedAt: now });
  }

  /** As `kubectl rollout undo` does while the old pods still run. */
  undo() {
    Object.assign(this, this.before);
  }

  isHealthy(now) {
    const age = now - this.startedAt;
    const hasRunFor = now - Math.max(this.startedAt, this.reloadedAt);
    const badMs = { 'at once': 0, 'after a while': LATE_MS, 'on reload': LATE_MS, 'in metrics': Infinity }[
      this.symptoms
    ];
    const isDown =
      this.isBroken || (isBad(this.value) && hasRunFor >= badMs) || (isLate(this.value) && hasRunFor >= LATE_MS);
    return !this.isScaledToZero && !isDown && age >= this.startMs;
  }

  asWorkload(namespace, now) {
    const isHealthy = this.isHealthy(now);
    const state = this.isScaledToZero ? 'exempt' : isHealthy ? 'healthy' : 'rolling';
    return {
      kind: 'Deployment',
      namespace,
      name: 'web',
      key: workloadIn(namespace),
      uid: this.uid,
      mark: this.mark,
      health: { state, detail: 'down', available: Number(isHealthy), wanted: Number(!this.isScaledToZero) },
      uses: [{ name: 'app', items: [{ key: 'v' }], isLive: this.symptoms === 'on reload' }],
      isPaused: false,
      hasController: false,
    };
  }
}

export class Cluster {
  readonly namespaces = new Map();
  /** By namespace: the copy as the core observes it, and its `data`. */
  readonly copies = new Map<string, any>();
  readonly apps = new Map<string, App>();
  /** Namespaces whose copy cannot be read. */
  readonly unread = new Set<string>();
  /** Namespaces whose copy the running syncer has seen somebody delete. */
  readonly lost = new Set<string>();
  readonly revisions = new Map<number, Document>();
  now = 1_000_000;
  symptoms: Symptoms = 'at once';
  private serial = 0;

  readonly view = {
    policy: POLICY,
    namespaces: this.namespaces,
    cache: new PlanCache(),
    objectAt: (key) => {
      const name = key.slice('ConfigMap/'.length, -'/app'.length);
      return this.unread.has(name)
        ? undefined
        : (this.copies.get(name) ?? (this.lost.has(name) ? 'deleted' : 'absent'));
    },
    copiesOf: () =>
      [...this.copies.values()]
        .filter(({ metadata }) => metadata.annotations[OWNER])
        .map(({ metadata }) => placeOf('ConfigMap', metadata)),
    readersOf: () => [],
    ownerWithUid: () => undefined,
  };

  /** `startMs` is how long a pod takes to turn ready. */
  constructor(private readonly startMs: number) {}

  setNamespace(name, metadata = {}, createdAt = this.namespaces.get(name)?.createdAt ?? 0) {
    this.namespaces.set(name, { ...namespaceOf({ name, ...metadata }), createdAt });
  }

  deleteNamespace(name) {
    for (const each of [this.namespaces, this.copies, this.apps, this.lost, this.unread]) each.delete(name);
  }

  deploy(name, startedAt = this.now) {
    const uid = String(++this.serial).padStart(8, '0');
    this.apps.set(name, new App(uid, this.valueIn(name), startedAt, this.startMs, this.symptoms));
  }

  valueIn(name) {
    return this.copies.get(name)?.data.v;
  }

  put(name, metadata, data) {
    this.copies.set(name, { ...observeObject({ metadata }, contentWith(data).content), data });
    this.lost.delete(name);
    this.apps.get(name)?.see(data.v, this.now);
  }

  /** Changes a copy behind the syncer's back. An annotation that is set to undefined is removed. */
  edit(name, { data = {}, annotations = {}, labels = {} }) {
    const copy = this.copies.get(name);
    if (!copy) return;
    const merged = Object.entries({ ...copy.metadata.annotations, ...annotations }).filter(
      ([, value]) => value !== undefined,
    );
    const metadata = {
      ...copy.metadata,
      labels: { ...copy.metadata.labels, ...labels },
      annotations: Object.fromEntries(merged),
    };
    this.put(name, metadata, { ...copy.data, ...data });
  }

  deleteCopy(name) {
    if (this.copies.delete(name)) this.lost.add(name);
  }

  workloadsIn(name) {
    return this.apps.has(name) ? [this.apps.get(name)!.asWorkload(name, this.now)] : [];
  }
}
