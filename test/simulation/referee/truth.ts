// No status is wrong. Each is checked as it is stored, against the cluster as it is then.
import { isHeld, isOurs } from '../cluster.ts';
import type { Write } from '../simulation.ts';
import type { Data } from '../world/harm.ts';
import type { Pod } from '../world/pod.ts';
import { type Facts, plainTextOf, show, textOf, Violation } from './facts.ts';
import type { Canary, Spread } from './spread.ts';

export class Truth {
  /** By namespace, the keys that we have changed there since the stable revision became that. */
  private readonly changed = new Map<string, Set<string>>();
  private stableRevision: number | undefined;

  constructor(
    private readonly facts: Facts,
    private readonly spread: Spread,
  ) {}

  noteWrite({ namespace, data }: Write) {
    const before = this.facts.given.get(namespace) ?? {};
    const keys = this.changed.get(namespace) ?? new Set();
    for (const key of Object.keys({ ...before, ...data })) if (before[key] !== data[key]) keys.add(key);
    this.changed.set(namespace, keys);
  }

  checkStatus() {
    const { facts } = this;
    const { phase, revision = 0, stableRevision } = facts.rollout;
    if (stableRevision !== this.stableRevision) this.changed.clear();
    this.stableRevision = stableRevision;
    // Whoever accepts a revision answers for its values, also once other keys have been edited.
    if (facts.accepted.has(revision)) for (const canary of this.spread.canaries) canary.healthy = [];

    if (phase === 'RolledBack' || facts.resource.condition('Stalled')?.reason === 'RolledBack') this.checkRolledBack();
    if (!facts.resource.condition('Ready')) return;
    const behind = this.behind();
    if (behind.length > 0) throw new Violation('c: Ready, and behind', `Ready, with ${behind.join(' and ')} behind`);
    for (const canary of this.spread.canaries) this.checkUnharmed(canary);
  }

  /** The targets that should have the wanted content, and do not. */
  behind() {
    const { cluster, resource } = this.facts;
    // Under consent, a released copy that somebody has edited is not ours to overwrite.
    const isSkipped = (name) =>
      cluster.copies.has(name) &&
      !isOurs(cluster.copies.get(name)) &&
      resource.status.outOfSync?.some(({ namespace, reason }) => namespace === name && reason === 'ConflictPolicySkip');
    return this.facts.targets().filter((name) => {
      const copy = cluster.copies.get(name);
      return !isHeld(copy) && !isSkipped(name) && !(copy && this.isWanted(copy.data));
    });
  }

  private isWanted(data: Data) {
    const { facts } = this;
    const { pinnedRevision } = facts.spec;
    if (pinnedRevision === undefined)
      return (
        plainTextOf(data) === plainTextOf(facts.offered) && facts.resource.roots.every((pem) => data.ca?.includes(pem))
      );
    const pinned = facts.contentOf(pinnedRevision) ?? {};
    const admitted = Object.fromEntries(Object.entries(pinned).filter(([key]) => facts.admits(key)));
    // The contract does not say whether a pinned key goes by its name of then or of now.
    const unnamed = (each: Data) => textOf(each)!.replaceAll('-renamed', '');
    return unnamed(data) === unnamed(admitted);
  }

  private checkRolledBack() {
    const { facts } = this;
    const [failed, stable] = [facts.contentOf(facts.rollout.revision), facts.stable];
    if (!failed || !stable) return;
    for (const [name, keys] of this.changed) {
      const [copy, given] = [facts.cluster.copies.get(name), facts.given.get(name)];
      if (!copy || !given || !isOurs(copy) || !facts.isTarget(name)) continue;
      const left = [...keys].find(
        (key) => failed[key] !== stable[key] && copy.data[key] === failed[key] && given[key] === failed[key],
      );
      if (left !== undefined)
        throw new Violation(
          isHeld(copy) ? 'c: RolledBack, and held' : 'c: RolledBack, and not back',
          `RolledBack, while ${name} has ${show(left, failed[left])}`,
        );
    }
  }

  private checkUnharmed(canary: Canary) {
    const { facts } = this;
    const { namespace, key, value, healthy } = canary;
    const isTolerated = facts.spec.strategy.healthGate?.maxFailedNamespaces && facts.resource.condition('Degraded');
    const isRevocation = facts.revokedOnto.some((each) => each[key] === value);
    // A hold keeps the cure away, and Ready does not speak for a held copy.
    const isBeyondUs = isHeld(facts.cluster.copies.get(namespace));
    if (isTolerated || isRevocation || isBeyondUs || !this.spread.stillHolds(canary)) return;
    const suffers = ({ values, symptom, waiting, isReady }: Pod) =>
      value === undefined && waiting === 'CreateContainerConfigError'
        ? true
        : symptom !== undefined && values?.[key] === value && (symptom === 'errors' || !isReady);
    const victim = healthy.find((app) => !app.isBroken && app.pods.some(suffers));
    if (victim)
      throw new Violation(
        'c: Ready, and broken',
        `Ready, while ${show(key, value)} breaks ${namespace}/${victim.name}`,
      );
  }
}
