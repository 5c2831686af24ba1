import pLimit from 'p-limit';
import { type Kube, pathOf } from './kube.ts';
import { configMap, RESOURCE_BUILDERS, SYNCER, secret } from './objects.ts';

/**
 * Deletes the CRs, Secrets and ConfigMaps of some namespaces, so that large ones do not slow what follows. It needs no
 * syncer, which may be unable to start beside them, and which must be down or it would put copies back.
 */
export async function evict(kube: Kube, namespaces: string[]) {
  const unguarded = kube.as(SYNCER, ['system:masters']);
  for (const namespace of namespaces) {
    for (const builder of RESOURCE_BUILDERS) {
      const resources = await kube.list(builder(namespace, ''));
      const freed = { metadata: { finalizers: null } };
      const held = resources.filter(({ metadata }) => metadata.finalizers);
      await pLimit(4).map(held, (each) => unguarded.patch(each, freed).then(() => {}));
    }
    for (const builder of [...RESOURCE_BUILDERS, secret, configMap]) {
      const { code, body } = await unguarded.send('DELETE', pathOf(builder(namespace, ''), false));
      if (code >= 300) throw new Error(body.message);
    }
  }
}
