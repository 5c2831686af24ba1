import type { Labels, Metadata } from '../kube/objects.ts';
import type { Policy } from '../settings.ts';
import { type Address, keyOf } from './address.ts';
import { type Agreeing, Consent, mayWriteIn, needsConsent } from './consent.ts';
import { matchesAnyGlob, matchesGlob } from './glob.ts';
import type { Intent, TargetEntry, Wave } from './intent.ts';
import { ACCEPT_FROM, ACCEPT_PULL_SECRETS_FROM, ACCEPT_RESTARTS_FROM, EXCLUDE, isOutbox } from './markers.ts';
import { matchesSelector } from './selector.ts';
import type { Output, Source } from './sources.ts';
import { upstreamIn } from './upstreams.ts';

/** What we keep of a Namespace. */
export interface Namespace extends Agreeing {
  uid: string;
  labels: Labels;
  terminating: boolean;
  isOutbox: boolean;
  /** Epoch milliseconds. */
  createdAt: number;
  /** A cache numbers the versions of all its namespaces in the order in which it takes them in. */
  serial?: number | undefined;
}

export type Namespaces = ReadonlyMap<string, Namespace>;

export function namespaceOf(metadata: Metadata): Namespace {
  return {
    name: metadata.name,
    uid: metadata.uid ?? '',
    labels: metadata.labels ?? {},
    acceptFrom: Consent.of(metadata.annotations?.[ACCEPT_FROM]),
    acceptRestartsFrom: Consent.of(metadata.annotations?.[ACCEPT_RESTARTS_FROM]),
    acceptPullSecretsFrom: Consent.of(metadata.annotations?.[ACCEPT_PULL_SECRETS_FROM]),
    terminating: metadata.deletionTimestamp !== undefined,
    isOutbox: isOutbox(metadata),
    createdAt: Date.parse(metadata.creationTimestamp ?? ''),
    serial: undefined,
  };
}

export type Unreachable =
  | 'NamespaceNotAllowed'
  | 'NamespaceNotFound'
  | 'NamespaceTerminating'
  | 'ConsentMissing'
  | 'NotAnOutbox'
  | 'NamespaceIsOutbox';

export interface Target extends Address {
  readonly key: string;
  /** Whether the spec names the namespace, as opposed to a selector or glob picking it. */
  readonly named: boolean;
  /** Whether the target is a stub that has asked to be filled. */
  readonly pulled: boolean;
  /** Set if `publish` names the target. */
  readonly published?: true;
  /** Only a named target can be unreachable: selectors and globs pass over such namespaces. */
  readonly unreachable: Unreachable | undefined;
}

/** The parts of a CR that decide where its copies go. */
export interface Placement extends Pick<Intent, 'owner' | 'authorization' | 'isGenerated' | 'reach'> {
  sources: readonly Pick<Source, 'kind' | 'namespace' | 'name'>[];
  output: Pick<Output, 'kind' | 'name'>;
}

export function isAllowed(namespace: string, { allowedNamespaces }: Policy): boolean {
  return !allowedNamespaces || allowedNamespaces.includes(namespace) || upstreamIn(namespace) !== undefined;
}

/** The annotations of a source in COMPAT_SOURCE_NAMESPACES name a namespace by spelling it out. */
function isSpeltOut({ isGenerated, authorization, reach }: Placement, name: string): boolean {
  return isGenerated === true && authorization === 'author' && reach.matched?.spellsOut(name) === true;
}

/** Whether a selector, a glob or a stub can bring a copy into the namespace. */
function isOpen({ name, terminating, isOutbox: isShut }: Namespace, policy: Policy): boolean {
  return !terminating && !isShut && name !== policy.productNamespace && isAllowed(name, policy);
}

function isPickable(intent: Placement, namespace: Namespace, policy: Policy): boolean {
  const { name, labels } = namespace;
  const isExcluded = labels[EXCLUDE] === 'true' || matchesAnyGlob(policy.excludedNamespaces, name);
  return isOpen(namespace, policy) && (!isExcluded || isSpeltOut(intent, name));
}

/**
 * The names of the copies that the selector and the globs ask for in a namespace, whether the namespace consents or
 * not.
 */
export function pickedNames(intent: Placement, namespace: Namespace, policy: Policy): string[] {
  const { reach, sources, output } = intent;
  const names = reach.globs.filter((glob) => matchesGlob(glob.namespace, namespace.name)).map(({ name }) => name);
  if (reach.selector && matchesSelector(reach.selector, namespace.labels)) names.push(output.name);
  else if (reach.matched?.includes(namespace)) names.push(output.name);
  if (names.length === 0 || !isPickable(intent, namespace, policy) || matchesAnyGlob(reach.excluded, namespace.name))
    return [];
  const beside = sources.filter((source) => source.kind === output.kind && source.namespace === namespace.name);
  return names.filter((name) => !beside.some((source) => source.name === name));
}

/** The index of a namespace's wave, or the number of waves if none matches. A namespace that does not exist has no labels. */
export function firstWaveOf(waves: readonly Wave[], name: string, labels: Labels = {}): number {
  const index = waves.findIndex(
    ({ namespaces = [], namespaceSelector }) =>
      matchesAnyGlob(namespaces, name) || (namespaceSelector && matchesSelector(namespaceSelector, labels)),
  );
  return index < 0 ? waves.length : index;
}

export function picksNamespaces({ reach }: Placement): boolean {
  return reach.selector !== undefined || reach.matched !== undefined || reach.globs.length > 0;
}

function whyUnreachable(
  intent: Placement,
  { namespace: name, isPublished }: TargetEntry,
  namespaces: Namespaces,
  policy: Policy,
): Unreachable | undefined {
  const namespace = namespaces.get(name);
  if (!isAllowed(name, policy)) return 'NamespaceNotAllowed';
  // Without consent, a tenant does not learn whether the namespace exists.
  if (!namespace) return needsConsent(intent, name, policy) ? 'ConsentMissing' : 'NamespaceNotFound';
  if (!mayWriteIn(intent, namespace, policy)) return 'ConsentMissing';
  if (namespace.terminating) return 'NamespaceTerminating';
  if (namespace.isOutbox) return isPublished ? undefined : 'NamespaceIsOutbox';
  return isPublished && 'NotAnOutbox';
}

function targetAt(
  { output: { kind } }: Placement,
  namespace: string,
  name: string,
  named: boolean,
  unreachable?: Unreachable,
): Target {
  return { kind, namespace, name, key: keyOf({ kind, namespace, name }), named, pulled: false, unreachable };
}

/** The targets that the selector and the globs ask for in one namespace. */
export function pickedIn(intent: Placement, namespace: Namespace, policy: Policy): Target[] {
  const names = pickedNames(intent, namespace, policy);
  if (names.length === 0 || !mayWriteIn(intent, namespace, policy)) return [];
  return [...new Set(names)].map((name) => targetAt(intent, namespace.name, name, false));
}

export function namedTargets(intent: Intent, namespaces: Namespaces, policy: Policy): Target[] {
  return intent.reach.named.map((entry) => {
    const target = targetAt(
      intent,
      entry.namespace,
      entry.name,
      true,
      whyUnreachable(intent, entry, namespaces, policy),
    );
    return entry.isPublished ? { ...target, published: true } : target;
  });
}

/** A stub's request names its namespace and is its consent, so neither the exclusions nor `accept-from` count here. */
export function mayPullIn({ reach }: Intent, namespace: Namespace, policy: Policy): boolean {
  return (
    isOpen(namespace, policy) &&
    !matchesAnyGlob(reach.excluded, namespace.name) &&
    reach.pulls?.includes(namespace) === true
  );
}

function stubTarget(intent: Intent, { kind, namespace, name }: Address): Target | undefined {
  const isSource = intent.sources.some(
    (each) => each.kind === kind && each.namespace === namespace && each.name === name,
  );
  if (kind !== intent.output.kind || isSource) return undefined;
  return {
    kind,
    namespace,
    name,
    key: keyOf({ kind, namespace, name }),
    named: false,
    pulled: true,
    unreachable: undefined,
  };
}

/** The names of the copies that the CR wants for the pods of one namespace, and may make there. */
export function copyNamesIn(intent: Placement, namespace: Namespace, policy: Policy): string[] {
  const alone = new Map([[namespace.name, namespace]]);
  const named = intent.reach.named.filter(
    (entry) =>
      entry.namespace === namespace.name && !entry.isPublished && !whyUnreachable(intent, entry, alone, policy),
  );
  return [...new Set([...named, ...pickedIn(intent, namespace, policy)].map(({ name }) => name))];
}

/**
 * Finds one spec's targets and their waves. An edit of a namespace makes a new Namespace object, so each object is
 * matched only once.
 */
export class TargetFinder {
  private readonly picked = new WeakMap<Namespace, Target[]>();
  private readonly mayPull = new WeakMap<Namespace, boolean>();
  private readonly waves = new WeakMap<Namespace, number>();
  /** By name, for the namespaces that the spec names and that do not exist. */
  private readonly wavesOfMissing = new Map<string, number>();
  /** Namespaces up to this serial have been matched. Keeping the misses instead would cost CRs times namespaces. */
  private matchedUpTo = 0;
  /** The misses above that serial. */
  private missed = new WeakSet<Namespace>();

  constructor(
    private readonly intent: Intent,
    private readonly policy: Policy,
  ) {}

  /** The namespaces that `find` would have to match. A caller that shares its thread can `match` them a few at a time first. */
  unmatched(namespaces: Namespaces): Namespace[] {
    const { matched, pulls } = this.intent.reach;
    for (const each of [matched, pulls]) each?.prepareFor(namespaces);
    return picksNamespaces(this.intent) ? [...namespaces.values()].filter((each) => this.isUnmatched(each)) : [];
  }

  match(namespace: Namespace): readonly Target[] {
    if (!this.isUnmatched(namespace)) return this.picked.get(namespace) ?? [];
    const found = pickedIn(this.intent, namespace, this.policy);
    if (found.length > 0) this.picked.set(namespace, found);
    else this.missed.add(namespace);
    return found;
  }

  /**
   * Every place where the CR wants a copy, by key: the named ones first. A stub is a target only if the spec allows its
   * pull. The search ends early once it has more than `most`.
   */
  find(
    namespaces: Namespaces,
    stubs: readonly Address[] = [],
    most: number = Number.POSITIVE_INFINITY,
  ): Map<string, Target> {
    const { intent, policy } = this;
    const targets = new Map(namedTargets(intent, namespaces, policy).map((target) => [target.key, target]));
    for (const stub of stubs) {
      const namespace = namespaces.get(stub.namespace);
      if (namespace && !this.mayPull.has(namespace)) this.mayPull.set(namespace, mayPullIn(intent, namespace, policy));
      const target = namespace && this.mayPull.get(namespace) && stubTarget(intent, stub);
      if (target && !targets.has(target.key)) targets.set(target.key, target);
    }
    if (!picksNamespaces(intent)) return targets;

    let newest = this.matchedUpTo;
    for (const namespace of namespaces.values()) {
      newest = Math.max(newest, namespace.serial ?? 0);
      for (const target of this.match(namespace)) if (!targets.has(target.key)) targets.set(target.key, target);
      if (targets.size > most) return targets;
    }
    this.matchedUpTo = newest;
    this.missed = new WeakSet();
    return targets;
  }

  private isUnmatched(namespace: Namespace): boolean {
    const isNew = (namespace.serial ?? Number.POSITIVE_INFINITY) > this.matchedUpTo;
    return isNew && !this.picked.has(namespace) && !this.missed.has(namespace);
  }

  /** What `firstWaveOf` gives, remembered. */
  waveOf(name: string, namespaces: Namespaces): number {
    const { strategy, reach } = this.intent;
    if (strategy.waves.length === 0) return 0;
    const namespace = namespaces.get(name);
    const known = namespace ? this.waves.get(namespace) : this.wavesOfMissing.get(name);
    if (known !== undefined) return known;
    const index = firstWaveOf(strategy.waves, name, namespace?.labels);
    if (namespace) this.waves.set(namespace, index);
    else if (reach.named.some((entry) => entry.namespace === name)) this.wavesOfMissing.set(name, index);
    return index;
  }
}

export function resolveTargets(intent: Intent, namespaces: Namespaces, policy: Policy): Map<string, Target> {
  return new TargetFinder(intent, policy).find(namespaces);
}
