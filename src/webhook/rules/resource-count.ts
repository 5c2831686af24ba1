// MAX_RESOURCES. The syncer keeps something of every CR, and cannot leave one out without failing its owner in silence.
// So their number is bounded here, where the author gets an answer.

import { LRUCache } from 'lru-cache';
import { KINDS } from '../../shared/api/kinds/index.ts';
import type { Problem } from '../../shared/api/schema.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import type { KubeClient } from '../../shared/kube/client.ts';
import type { SpecChange } from './spec-change.ts';

/** A namespace may have this many CRs, however many the others have. */
const GUARANTEED = 100;
/** Many CRs that are applied together share one count, and may then pass the limit by as many as come in this time. */
const COUNT_LIFE_MS = 1000;

/** The number of CRs in a namespace, or without one in the cluster. */
export type CountResources = (namespace?: string) => Promise<number>;

export function storedCounts(client: KubeClient): CountResources {
  const counts = new LRUCache<string, number>({
    ttl: COUNT_LIFE_MS,
    max: 1000,
    ignoreFetchAbort: true,
    fetchMethod: async (namespace): Promise<number> => {
      const ofKinds = await Promise.all(KINDS.map((kind) => client.count(kind, namespace).catch(tolerate(404))));
      // A kind whose CRD has been deleted has no CRs.
      return ofKinds.reduce<number>((sum, count = 0) => sum + count, 0);
    },
  });
  return (namespace = '') => counts.forceFetch(namespace);
}

/** One namespace gets half of what the others leave, so no tenant can use up the limit for the rest. */
export async function resourceCountProblems(
  { request, tenant: { namespace } }: SpecChange,
  most: number,
  count: CountResources,
): Promise<Problem[]> {
  if (request.oldObject) return [];
  const total = await count();
  if (total < Math.max(GUARANTEED, Math.floor(most / 2))) return [];
  const own = await count(namespace);
  const allowed = Math.max(GUARANTEED, Math.floor((most - (total - own)) / 2));
  if (own < allowed) return [];
  const message = `${namespace} has ${own} CRs, and MAX_RESOURCES allows it ${allowed}; delete some, or ask for a higher limit`;
  return [{ path: 'metadata.namespace', message }];
}
