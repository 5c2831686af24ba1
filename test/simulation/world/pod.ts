// One pod, with its kubelet.
import type { App, Template } from './app.ts';
import type { Data, Symptom } from './harm.ts';

const NEVER = Number.POSITIVE_INFINITY;
/** Just under the KUBELET_SYNC_SECONDS that the syncer is told. */
const KUBELET_MS = 2500;
const BACK_OFF_MS = [2000, 4000, 8000, 16_000];

export class Pod {
  /** What its container has read. Unset until it has started. */
  values: Data | undefined;
  waiting: 'Unschedulable' | 'CreateContainerConfigError' | 'CrashLoopBackOff' | undefined;
  symptom: Symptom | undefined;
  isReady = false;
  readinessChangedAt: number;
  startedAt = 0;
  restartCount = 0;
  /** As the API server gives it. Unset after a change. */
  object: object | undefined;
  private diesAt = NEVER;
  private restartsAt = NEVER;
  private reloads: { at: number; data: Data }[] = [];

  constructor(
    private readonly app: App,
    readonly uid: string,
    readonly template: Template,
    /** Its ordinal, or its place among the pods of its template. */
    readonly slot: number,
    readonly createdAt: number,
    fitsOnNode: boolean,
  ) {
    this.readinessChangedAt = createdAt;
    if (fitsOnNode) this.start(createdAt);
    else this.waiting = 'Unschedulable';
  }

  /** Its copy has changed. */
  see(data: Data, now: number) {
    if (this.waiting === 'CreateContainerConfigError') this.start(now);
    else if (!this.waiting && this.app.reloads) this.reloads.push({ at: now + KUBELET_MS, data });
  }

  take(values: Data, now: number) {
    const { harm } = this.app.site;
    const key = this.app.harmfulKeyIn(values);
    this.values = values;
    this.symptom = key === undefined ? undefined : harm.symptomOf(values[key]);
    this.diesAt =
      this.symptom === 'dies' ? Math.min(this.diesAt, Math.max(now, this.readyAt) + harm.diesAfterMs) : NEVER;
  }

  update(now: number) {
    if (this.restartsAt <= now) {
      this.restartCount++;
      this.start(now);
    }
    while (this.reloads[0]?.at <= now) this.take(this.app.reloaded(this.values!, this.reloads.shift()!.data), now);
    if (this.diesAt <= now) this.die(now);
    const isReady = !this.waiting && now >= this.readyAt && this.symptom !== 'unready' && !this.app.isBroken;
    if (isReady !== this.isReady) Object.assign(this, { isReady, readinessChangedAt: now, object: undefined });
  }

  nextEventAfter(now: number) {
    const readyAt = !this.waiting && this.readyAt > now ? this.readyAt : NEVER;
    return Math.min(readyAt, this.diesAt, this.restartsAt, this.reloads[0]?.at ?? NEVER);
  }

  private get readyAt() {
    return this.startedAt + this.app.site.startMs;
  }

  /** A container reads its values each time it starts, also after a crash. */
  private start(now: number) {
    const { site, namespace } = this.app;
    const { harm } = site;
    const data = site.copies.get(namespace)?.data;
    const lacksKey = harm.neededKey !== undefined && this.app.consumes(harm.neededKey) && !data?.[harm.neededKey];
    Object.assign(this, { restartsAt: NEVER, startedAt: now, object: undefined });
    this.waiting = lacksKey || (!data && harm.needsCopy) ? 'CreateContainerConfigError' : undefined;
    if (this.waiting) return;
    this.take(data ?? {}, now);
    if (this.symptom === 'dies' && this.restartCount > 0 && !harm.flaps) this.diesAt = now;
  }

  private die(now: number) {
    const restartsAt = now + BACK_OFF_MS[Math.min(this.restartCount, BACK_OFF_MS.length - 1)];
    Object.assign(this, { waiting: 'CrashLoopBackOff', restartsAt, diesAt: NEVER, reloads: [], object: undefined });
  }
}
