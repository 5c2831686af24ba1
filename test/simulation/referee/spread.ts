// The promise of the gate: a harmful value reaches consumers only in the canary, and no copy in use is deleted by an edit.
import { isOurs } from '../cluster.ts';
import type { Write } from '../simulation.ts';
import type { App } from '../world/app.ts';
import { P } from '../world/manifests.ts';
import { type Facts, show, textOf, Violation } from './facts.ts';

/** A namespace to which we gave a harmful value on the gate's own authority. */
export interface Canary {
  namespace: string;
  key: string;
  value: string | undefined;
  consumers: App[];
  /** Those of them that had a ready pod then. Emptied when the CR can no longer be expected to answer for them. */
  healthy: App[];
  couldRestart: boolean;
  optedOut: number;
}

const countOptedOut = (apps: App[]) => apps.filter(({ shape }) => shape.restart === 'never').length;

export class Spread {
  readonly tally = { canaries: 0, excusedWrites: 0 };
  canaries: Canary[] = [];
  /** By namespace, the harmful values that its copy has had from us. */
  private readonly had = new Map<string, Set<string>>();
  private readonly sentUngated = new Set<string>();
  /** By namespace, the generation that dropped it. */
  private readonly droppedIn = new Map<string, number>();

  constructor(private readonly facts: Facts) {}

  /** A canary that is out of the CR's reach can never give a verdict, so another may take its place. */
  noteWorld() {
    const { facts } = this;
    this.canaries = this.canaries.filter(({ namespace, consumers, couldRestart, optedOut }) => {
      const apps = facts.cluster.appsIn(namespace);
      const hasWithdrawn =
        (couldRestart && !facts.consents(namespace, 'accept-restarts-from')) || countOptedOut(consumers) > optedOut;
      return facts.isTarget(namespace) && !hasWithdrawn && consumers.every((app) => apps.includes(app));
    });
    if (!facts.isGated) for (const canary of this.canaries) canary.healthy = [];
    for (const name of this.had.keys()) if (!facts.cluster.namespaces.has(name)) this.had.delete(name);
    for (const name of facts.cluster.namespaces.keys()) {
      if (!facts.isDroppedBySpec(name)) this.droppedIn.delete(name);
      else if (!this.droppedIn.has(name)) this.droppedIn.set(name, facts.resource.generation);
    }
  }

  /** Whoever takes the gate away from a rollout answers for what it makes stable. */
  noteStatus() {
    const { isGated, stable = {}, cluster, rollout } = this.facts;
    if (isGated || rollout.phase !== 'Complete') return;
    for (const key of cluster.harm.keysIn(stable)) this.sentUngated.add(show(key, stable[key]));
  }

  /** A new CR has only the copies to tell it of a canary, and they do not say how its pods were before. */
  statusLost() {
    this.canaries = this.canaries.filter(({ namespace }) => isOurs(this.facts.cluster.copies.get(namespace)));
    for (const canary of this.canaries) canary.healthy = [];
  }

  checkWrite(write: Write) {
    const { facts } = this;
    const { namespace, data } = write;
    for (const key of facts.cluster.harm.keysIn(data)) {
      const pair = show(key, data[key]);
      const consumers = facts.consumersOf(namespace, key);
      if (!facts.isGated) this.sentUngated.add(pair);
      if (consumers.length > 0 && this.isChange(write, key)) {
        if (this.isVouchedFor(write, key)) this.tally.excusedWrites++;
        else this.admitToCanary(namespace, key, data[key], consumers);
      }
      this.had.set(namespace, (this.had.get(namespace) ?? new Set<string>()).add(pair));
    }
  }

  checkDelete(namespace: string) {
    const { facts } = this;
    const { spec, annotations, isSourceMissing } = facts.resource;
    const isSpecsDoing = facts.isMember(namespace) && !(isSourceMissing && spec.onSourceMissing === 'delete');
    if (!isSpecsDoing || !facts.isGated || facts.consumersIn(namespace).length === 0) return;
    const isAccepted = Number(annotations[`${P}accepted-deletions`]) >= this.droppedIn.get(namespace)!;
    if (!isAccepted) throw new Violation('a: deletion', `the copy in ${namespace} was deleted while it was in use`);
  }

  private isChange({ namespace, data }: Write, key: string) {
    const { facts } = this;
    const value = data[key];
    const has = (other) => other !== undefined && other[key] === value;
    const copy = facts.cluster.copies.get(namespace);
    const isRepair = has(facts.given.get(namespace));
    const isRollback = has(facts.stable) && this.had.get(namespace)?.has(show(key, value));
    // Pods cannot start without a copy, so a first one breaks nothing that worked.
    const isFirstCopy = !copy && (!facts.canServeStable || textOf(facts.stable) === textOf(data));
    return !(has(copy?.data) || isRepair || isRollback || isFirstCopy);
  }

  /** A person has taken the risk: by accepting the revision, by revoking onto the value, or by going without a gate. */
  private isVouchedFor(write: Write, key: string) {
    const value = write.data[key];
    return (
      this.facts.isAccepted(write) ||
      this.facts.revokedOnto.some((each) => each[key] === value) ||
      this.sentUngated.has(show(key, value))
    );
  }

  private admitToCanary(namespace: string, key: string, value: string | undefined, consumers: App[]) {
    const { facts } = this;
    const what = `${show(key, value)} reached ${namespace}, which has a consumer,`;
    if (facts.waveOf(namespace) > 0) throw new Violation('a: past the first wave', `${what} outside the first wave`);

    this.canaries = this.canaries.filter((each) => each.namespace !== namespace || each.key !== key);
    const holders = this.canaries
      .filter((each) => each.key === key && each.value === value && this.stillHolds(each))
      .map((each) => each.namespace);
    if (facts.waves.length === 0 && holders.length >= facts.batchSize)
      throw new Violation('a: past the first batch', `${what} after ${holders.join(' and ')}`);

    const healthy = consumers.filter(({ pods }) => pods.some(({ isReady }) => isReady));
    const couldRestart = facts.consents(namespace, 'accept-restarts-from');
    this.canaries.push({ namespace, key, value, consumers, healthy, couldRestart, optedOut: countOptedOut(consumers) });
    this.tally.canaries++;
  }

  stillHolds({ namespace, key, value }: Canary) {
    const copy = this.facts.cluster.copies.get(namespace);
    return copy !== undefined && copy.data[key] === value;
  }
}
