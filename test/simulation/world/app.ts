// A consumer of the copy: a workload with its controller and its pods, or a bare pod.
import { type Data, type Harm, RISKY_KEYS } from './harm.ts';
import { Pod } from './pod.ts';

const NEVER = Number.POSITIVE_INFINITY;

export interface Use {
  by: 'env' | 'envFrom' | 'volume' | 'subPath';
  /** Unset means all. */
  keys?: string[];
}

export interface Shape {
  /** A ReplicaSet belongs to a controller that the syncer does not know. */
  kind: 'Deployment' | 'StatefulSet' | 'CronJob' | 'Pod' | 'ReplicaSet';
  uses: Use[];
  replicas: number;
  update?: 'Recreate' | 'OnDelete';
  /** Whether a Deployment starts its new pods one at a time. */
  isSlow?: boolean;
  /** Whether a StatefulSet is `OrderedReady`, and so replaces no pod while one is not ready. */
  isOrdered?: boolean;
  partition?: number;
  /** So many pods of each template find no node. */
  short?: number;
  isPaused?: boolean;
  /** Down for a reason of its own. */
  isBroken?: boolean;
  isScaledToZero?: boolean;
  /** The annotation P/restart. With "false" the app does reload what it mounts. */
  restart?: 'false' | 'never';
  /** An operator owns it, and takes a restart back after this long. */
  revertsAfterMs?: number;
}

/** There is one object for each release and mark, as there is one ReplicaSet. */
export interface Template {
  release: number;
  mark: string | undefined;
  hash: string;
  object?: any;
}

/** What an app needs of its cluster. */
export interface Site {
  readonly now: number;
  readonly harm: Harm;
  /** How long a pod takes to turn ready. */
  readonly startMs: number;
  readonly copies: ReadonlyMap<string, { data: Data }>;
  newUid(): string;
}

export class App {
  readonly uid: string;
  readonly createdAt: number;
  generation = 1;
  template: Template;
  /** The one that all pods last had. */
  settled: Template;
  pods: Pod[] = [];
  /** As the API server gives it and its pods. Unset after a change. */
  objects: { own: [string, any][]; pods: [string, any][] } | undefined;
  /** Those parts of them that never change. */
  podSpec: object | undefined;
  private readonly templates: Template[] = [];
  private before: Template | undefined;
  /** The one that new pods get. A paused Deployment does not move on. */
  private active: Template;
  private revertsAt = NEVER;
  private nextEventAt = NEVER;

  constructor(
    readonly site: Site,
    readonly namespace: string,
    readonly name: string,
    public shape: Shape,
    createdAt: number,
  ) {
    this.uid = site.newUid();
    this.createdAt = createdAt;
    this.template = this.settled = this.active = this.templateOf(1, undefined);
    this.reconcile(createdAt);
    this.advance(site.now);
  }

  get wanted() {
    return this.shape.isScaledToZero || this.shape.kind === 'CronJob' ? 0 : this.shape.replicas;
  }

  get reloads() {
    return this.shape.restart === 'false';
  }

  get isBroken() {
    return this.shape.isBroken === true;
  }

  set isBroken(isBroken) {
    this.reshape({ isBroken });
  }

  set isScaledToZero(isScaledToZero: boolean) {
    this.reshape({ isScaledToZero });
  }

  get mark() {
    return this.template.mark;
  }

  set mark(mark) {
    this.setTemplate(this.templateOf(this.template.release, mark));
  }

  /** The `v` of its newest pod. */
  get value() {
    return this.pods.at(-1)?.values?.v;
  }

  /** As if its pods had started on that. */
  set value(v) {
    for (const pod of this.pods) pod.take({ ...pod.values, v }, this.site.now);
    this.reconcile();
  }

  consumes(key: string) {
    return this.shape.uses.some(({ keys }) => keys?.includes(key) ?? true);
  }

  harmfulKeyIn(values: Data) {
    return RISKY_KEYS.find((key) => this.site.harm.isHarmful(key, values[key]) && this.consumes(key));
  }

  /** What a running pod has once the kubelet has updated its volumes. */
  reloaded(values: Data, data: Data): Data {
    const isLive = (key) => this.shape.uses.some(({ by, keys }) => by === 'volume' && (keys?.includes(key) ?? true));
    return Object.fromEntries(RISKY_KEYS.map((key) => [key, (isLive(key) ? data : values)[key]]));
  }

  isHealthy() {
    const ready = this.pods.filter(({ template, isReady }) => isReady && template === this.template);
    return this.wanted > 0 && ready.length >= this.wanted;
  }

  reshape(change: Partial<Shape>) {
    this.shape = { ...this.shape, ...change };
    if (!('isBroken' in change)) this.generation++;
    this.reconcile();
  }

  restart(mark: string) {
    this.revertsAt = this.site.now + (this.shape.revertsAfterMs ?? NEVER);
    this.mark = mark;
  }

  release() {
    this.setTemplate(this.templateOf(this.template.release + 1, this.mark));
  }

  /** As `kubectl rollout undo` does. */
  undo() {
    if (this.before) this.setTemplate(this.before);
  }

  /** Their controller makes new ones, and so does the owner of a bare pod. */
  deletePods(which: (pod: Pod) => boolean = () => true) {
    this.pods = this.pods.filter((pod) => !which(pod));
    this.reconcile();
  }

  see(data: Data) {
    const isAffected = this.reloads || this.pods.some(({ waiting }) => waiting);
    for (const pod of this.pods) pod.see(data, this.site.now);
    if (isAffected) this.reconcile();
  }

  advance(to: number) {
    while (this.nextEventAt <= to) this.reconcile(this.nextEventAt);
  }

  private templateOf(release: number, mark: string | undefined) {
    const known = this.templates.find((each) => each.release === release && each.mark === mark);
    if (!known) this.templates.push({ release, mark, hash: `7c9d${this.templates.length}f` });
    return known ?? this.templates.at(-1)!;
  }

  private setTemplate(template: Template, now = this.site.now) {
    if (template !== this.template) [this.before, this.template] = [this.template, template];
    this.generation++;
    this.reconcile(now);
  }

  private reconcile(now = this.site.now) {
    if (this.revertsAt <= now) {
      this.revertsAt = NEVER;
      this.setTemplate(this.templateOf(this.template.release, undefined), now);
      return;
    }
    if (!this.shape.isPaused) this.active = this.template;
    do for (const pod of this.pods) pod.update(now);
    while (this.shape.kind === 'StatefulSet' ? this.stepStatefulSet(now) : this.stepDeployment(now));
    if (this.pods.every(({ template, isReady }) => isReady && template === this.active)) this.settled = this.active;
    this.nextEventAt = this.pods.reduce((first, pod) => Math.min(first, pod.nextEventAfter(now)), this.revertsAt);
    this.objects = undefined;
  }

  private addPod(template: Template, slot: number, now: number) {
    const fitsOnNode = slot < this.wanted - (this.shape.short ?? 0);
    this.pods.push(new Pod(this, this.site.newUid(), template, slot, now, fitsOnNode));
    return true;
  }

  private removePod(pod: Pod | undefined) {
    if (pod) this.pods.splice(this.pods.indexOf(pod), 1);
    return pod !== undefined;
  }

  private freeSlot(pods: Pod[]) {
    for (let slot = 0; slot < this.wanted; slot++) if (!pods.some((pod) => pod.slot === slot)) return slot;
    return undefined;
  }

  /** Adds or removes one pod, if there is cause. An old pod that is ready stays until a new one can take its place. */
  private stepDeployment(now: number) {
    const { update, isSlow, short = 0 } = this.shape;
    const fresh = this.pods.filter(({ template }) => template === this.active);
    const old = this.pods.filter(({ template }) => template !== this.active);
    const ready = fresh.filter(({ isReady }) => isReady).length;
    const toKeep = update === 'Recreate' ? 0 : Math.max(0, this.wanted - short - ready);
    const surplus = fresh.find(({ slot }) => slot >= this.wanted) ?? old.find(({ isReady }) => !isReady) ?? old[toKeep];
    if (surplus) return this.removePod(surplus);
    const slot = this.freeSlot(fresh);
    const waits = isSlow && old.length > 0 && ready < fresh.length;
    return slot !== undefined && !waits && this.addPod(this.active, slot, now);
  }

  /** The same, from the highest ordinal down, and each only when the one before it is ready. */
  private stepStatefulSet(now: number) {
    const { update, isOrdered, partition = 0 } = this.shape;
    if (this.removePod(this.pods.find(({ slot }) => slot >= this.wanted))) return true;
    const free = this.freeSlot(this.pods);
    if (free !== undefined) return this.addPod(free < partition ? this.settled : this.active, free, now);
    if (update === 'OnDelete' || (isOrdered && this.pods.some(({ isReady }) => !isReady))) return false;
    const next = this.pods
      .toSorted((a, b) => b.slot - a.slot)
      .find(({ slot, template, isReady }) => slot >= partition && (template !== this.active || !isReady));
    return next?.template !== this.active && this.removePod(next);
  }
}
