import { randomBytes } from 'node:crypto';
import { RevisionKey } from '../../core/index.ts';
import { INSTALLATION } from '../../shared/installation.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { DataObject } from '../../shared/kube/objects.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';

/** Reads the installation's key, and makes it the first time. */
export async function loadRevisionKey(client: KubeClient, namespace: string): Promise<RevisionKey> {
  const place = { namespace, name: INSTALLATION.revisionKeySecret };
  const secret =
    (await client.get<DataObject>(RESOURCES.Secret, place)) ??
    (await client.create<DataObject>(RESOURCES.Secret, namespace, {
      metadata: { ...place, labels: { 'app.kubernetes.io/name': 'propagator' } },
      immutable: true,
      data: { key: randomBytes(32).toString('base64') },
    }));
  const key = RevisionKey.in(secret);
  if (!key) throw new Error(`Secret ${namespace}/${place.name} holds no usable key; delete it to have a new one made`);
  return key;
}
