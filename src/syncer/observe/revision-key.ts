import { createHmac, randomBytes } from 'node:crypto';
import type { Sign } from '../../core/index.ts';
import type { Owner } from '../../shared/api/intent.ts';
import { INSTALLATION } from '../../shared/installation.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { DataObject } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';

/**
 * Names a content in a CR's status, which more people can read than the source. A plain digest would let them test
 * guesses, so it is keyed; the CR's uid is mixed in, so that a tenant's own CR is no oracle either.
 */
export type Fingerprinter = (owner: Pick<Owner, 'uid'>, checksum: string) => string;

/** Reads the installation's key, and makes it the first time. */
export async function loadFingerprinter(client: KubeClient, namespace: string): Promise<Fingerprinter> {
  const place = { namespace, name: INSTALLATION.revisionKeySecret };
  const secret =
    (await client.get<DataObject>(RESOURCES.Secret, place)) ??
    (await client.create<DataObject>(RESOURCES.Secret, namespace, {
      metadata: { ...place, labels: { 'app.kubernetes.io/name': 'propagator' } },
      immutable: true,
      data: { key: randomBytes(32).toString('base64') },
    }));
  const key = Buffer.from(secret.data?.key ?? '', 'base64');
  if (key.length < 16)
    throw new Error(`Secret ${namespace}/${place.name} holds no usable key; delete it to have a new one made`);
  return ({ uid }, checksum) => createHmac('sha256', key).update(`${uid}/${checksum}`).digest('base64url').slice(0, 22);
}

/** Signs with the same key. No CR has this in place of a uid, so a signature is never a fingerprint. */
export function signerOf(fingerprint: Fingerprinter): Sign {
  return (text) => fingerprint({ uid: 'signature' }, text);
}
