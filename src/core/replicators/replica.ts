import type { Address } from '../../shared/api/address.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import { type Glance, glanceAt } from './annotations.ts';

/**
 * The markers by which an object is another replicator's copy of this source, or a stub that asks for it. A pushed copy of
 * kubernetes-replicator names no source, and counts for any source of its own name.
 */
export function replicaOf(source: Address, metadata: Metadata): Glance | undefined {
  return glanceAt(source.kind, metadata).find(({ copyOf, pullsFrom }) => {
    const named = pullsFrom ?? copyOf?.source;
    return named
      ? named.namespace === source.namespace && named.name === source.name
      : copyOf && metadata.name === source.name;
  });
}
