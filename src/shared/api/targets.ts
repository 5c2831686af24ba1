import type { Labels, Metadata } from '../kube/objects.ts';
import type { Policy } from '../settings.ts';
import { type Address, isSame, keyOf } from './address.ts';
import { matchesAnyGlob, matchesGlob } from './glob.ts';
import type { Intent } from './intent.ts';
import { ACCEPT_FROM, ACCEPT_RESTARTS_FROM, EXCLUDE, listIn, SHARE_WITH } from './markers.ts';
import { matchesSelector } from './selector.ts';

/** What we keep of a Namespace. */
export interface Namespace {
  name: string;
  uid: string;
  labels: Labels;
  acceptFrom: readonly string[];
  acceptRestartsFrom: readonly string[];
  terminating: boolean;
  /** Epoch milliseconds. */
  createdAt: number;
}

export type Namespaces = ReadonlyMap<string, Namespace>;

export function namespaceOf(metadata: Metadata): Namespace {
  return {
    name: metadata.name,
    uid: metadata.uid ?? '',
    labels: metadata.labels ?? {},
    acceptFrom: listIn(metadata.annotations, ACCEPT_FROM) ?? [],
    acceptRestartsFrom: listIn(metadata.annotations, ACCEPT_RESTARTS_FROM) ?? [],
    terminating: metadata.deletionTimestamp !== undefined,
    createdAt: Date.parse(metadata.creationTimestamp ?? ''),
  };
}

export type Unreachable = 'NamespaceNotAllowed' | 'NamespaceNotFound' | 'NamespaceTerminating' | 'ConsentMissing';

export interface Target extends Address {
  readonly key: string;
  /** Whether the spec names the namespace, as opposed to a selector or glob picking it. */
  readonly named: boolean;
  /** Only a named target can be unreachable: selectors and globs pass over such namespaces. */
  readonly unreachable: Unreachable | undefined;
}

export function isAllowed(namespace: string, { allowedNamespaces }: Policy): boolean {
  return allowedNamespaces?.includes(namespace) ?? true;
}

/** Whether the CR may act in that namespace only as far as the namespace agrees. */
export function needsConsent({ authorization, owner }: Intent, namespace: string, policy: Policy): boolean {
  return (authorization === 'consent' || policy.requireConsent) && namespace !== owner.namespace;
}

export function mayWriteIn(intent: Intent, namespace: Namespace, policy: Policy): boolean {
  return !needsConsent(intent, namespace.name, policy) || matchesAnyGlob(namespace.acceptFrom, intent.owner.namespace);
}

/** Consent to receive covers only copies of our own making. */
export function mayTouchOthers(intent: Intent, namespace: string, policy: Policy): boolean {
  return !needsConsent(intent, namespace, policy);
}

/** Consent to receive a copy does not cover restarts, which have an annotation of their own. */
export function allowsRestarts(intent: Intent, namespace: Namespace, policy: Policy): boolean {
  return (
    !needsConsent(intent, namespace.name, policy) ||
    matchesAnyGlob(namespace.acceptRestartsFrom, intent.owner.namespace)
  );
}

export function mayRead(intent: Intent, source: Pick<Metadata, 'annotations'>, policy: Policy): boolean {
  return (
    !needsConsent(intent, intent.source.namespace, policy) ||
    matchesAnyGlob(listIn(source.annotations, SHARE_WITH) ?? [], intent.owner.namespace)
  );
}

function isPickable({ name, labels, terminating }: Namespace, policy: Policy): boolean {
  return (
    !terminating &&
    name !== policy.productNamespace &&
    labels[EXCLUDE] !== 'true' &&
    !matchesAnyGlob(policy.excludedNamespaces, name) &&
    isAllowed(name, policy)
  );
}

/** The names of the copies that the selector and the globs ask for in a namespace, whether it consents or not. */
export function pickedNames({ reach, source }: Intent, namespace: Namespace, policy: Policy): string[] {
  const names = reach.globs.filter((glob) => matchesGlob(glob.namespace, namespace.name)).map(({ name }) => name);
  if (reach.selector && matchesSelector(reach.selector, namespace.labels)) names.push(source.name);
  if (names.length === 0 || !isPickable(namespace, policy) || matchesAnyGlob(reach.excluded, namespace.name)) return [];
  return names.filter((name) => !isSame({ kind: source.kind, namespace: namespace.name, name }, source));
}

export function picksNamespaces({ reach }: Intent): boolean {
  return reach.selector !== undefined || reach.globs.length > 0;
}

function whyUnreachable(intent: Intent, name: string, namespaces: Namespaces, policy: Policy): Unreachable | undefined {
  const namespace = namespaces.get(name);
  if (!isAllowed(name, policy)) return 'NamespaceNotAllowed';
  // Without consent, a tenant does not learn whether the namespace exists.
  if (!namespace) return needsConsent(intent, name, policy) ? 'ConsentMissing' : 'NamespaceNotFound';
  if (!mayWriteIn(intent, namespace, policy)) return 'ConsentMissing';
  return namespace.terminating ? 'NamespaceTerminating' : undefined;
}

function targetAt(
  { source: { kind } }: Intent,
  namespace: string,
  name: string,
  named: boolean,
  unreachable?: Unreachable,
): Target {
  return { kind, namespace, name, key: keyOf({ kind, namespace, name }), named, unreachable };
}

/** An Intent and a Namespace never change, so what one picks in the other can be remembered. */
export type Picks = WeakMap<Intent, WeakMap<Namespace, Target[]>>;

/** Every place where the CR wants a copy, by key: the named ones first. Only a spec makes a target. */
export function resolveTargets(
  intent: Intent,
  namespaces: Namespaces,
  policy: Policy,
  picks: Picks = new WeakMap(),
): Map<string, Target> {
  const targets = new Map<string, Target>();
  for (const { namespace, name } of intent.reach.named) {
    const target = targetAt(intent, namespace, name, true, whyUnreachable(intent, namespace, namespaces, policy));
    targets.set(target.key, target);
  }
  if (!picksNamespaces(intent)) return targets;

  const known = picks.get(intent) ?? new WeakMap<Namespace, Target[]>();
  picks.set(intent, known);
  for (const namespace of namespaces.values()) {
    let picked = known.get(namespace);
    if (!picked) {
      const names = mayWriteIn(intent, namespace, policy) ? pickedNames(intent, namespace, policy) : [];
      picked = names.map((name) => targetAt(intent, namespace.name, name, false));
      // Misses are not kept, or memory would grow with CRs times namespaces.
      if (picked.length > 0) known.set(namespace, picked);
    }
    for (const target of picked) {
      if (!targets.has(target.key)) targets.set(target.key, target);
    }
  }
  return targets;
}
