// The steps that tests of composed copies are written in.
import { expect } from 'chai';
import { certificateFor, ecKeys } from '../../support/certificates.ts';
import { kube } from '../../support/cluster.ts';
import { eventually } from '../../support/eventually.ts';
import { conditionOf } from '../../support/invariants.ts';
import type { Ref } from '../../support/kube.ts';
import { configMap, P, PRODUCT_NAMESPACE, secret, sharedResource } from '../../support/objects.ts';
import { readData, untilReason } from '../../support/scenario.ts';

/** An entry of `sources` that names the object. */
export const named = (as: string, { kind, metadata: { namespace, name } }: Ref, rest = {}) => ({
  as,
  kind,
  namespace,
  name,
  ...rest,
});

export const PICKED = { pick: 'me' };

/** An entry of `sources` for the objects with the labels `PICKED`. */
export const picking = (as: string, kind: string, namespace: string, rest = {}) => ({
  as,
  kind,
  namespace,
  selector: { matchLabels: PICKED },
  ...rest,
});

/** The `rest` of an object that `picking` selects, and that consents to that namespace if one is given. */
export const picked = (sharedWith?: string) => ({
  metadata: { labels: PICKED, ...(sharedWith && { annotations: { [`${P}share-with`]: sharedWith } }) },
});

/** The SharedResource `app`. Its copies are ConfigMaps named `app`, unless `output` says otherwise. */
export const composing = (home: string, sources: object[], output: object, targets: string[], spec = {}) =>
  sharedResource(home, 'app', {
    sources,
    output: { kind: 'ConfigMap', name: 'app', ...output },
    targets: targets.map((namespace) => ({ namespace })),
    ...spec,
  });

export const appIn = (namespace: string) => configMap(namespace, 'app');

/** Waits until the CR is not Ready for this reason, and returns the message. */
export const whyNot = async (resource: Ref, reason: string) =>
  conditionOf(await untilReason(resource, reason), 'Ready').message;

/** Certificates in PEM, by name. */
export const CA: Record<string, string> = Object.fromEntries(
  ['old', 'next', 'other'].map((name) => [name, certificateFor(ecKeys().publicKey)]),
);

export const bundleOf = (from: string[], rest = {}) => ({ data: [{ key: 'ca.crt', certificates: { from, ...rest } }] });

/** The names of the certificates in a namespace's copy. */
export async function trustedIn(namespace: string) {
  const bundle = (await readData(appIn(namespace)))?.['ca.crt'] ?? '';
  return Object.keys(CA).filter((name) => bundle.includes(CA[name]));
}

export const untilTrusted = (namespace: string, names: string[]) =>
  eventually(async () => expect(await trustedIn(namespace)).to.have.members(names));

export const retainedFor = ({ metadata }: Ref) => secret(PRODUCT_NAMESPACE, `propagator-retained-${metadata.uid}`);

/** The entries of the CR's Secret of retained certificates. */
export async function retainedIndex(live: Ref): Promise<any[]> {
  const stored = await kube.get(retainedFor(live));
  return stored ? JSON.parse(atob(stored.data['index.json'])).certificates : [];
}

export const untilKnown = (live: Ref, count: number) =>
  eventually(async () => expect(await retainedIndex(live)).to.have.length(count));
