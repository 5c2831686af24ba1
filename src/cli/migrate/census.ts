// The sources and copies of the other tools, found in the metadata of the whole cluster.

import { type Place, placeOf } from '../../core/index.ts';
import { DATA_KINDS, type Reference } from '../../shared/api/address.ts';
import { isCopy } from '../../shared/api/markers.ts';
import { quote } from '../../shared/api/names.ts';
import type { Namespaces } from '../../shared/api/targets.ts';
import { tolerate } from '../../shared/kube/api-error.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import { RESOURCES, type Resource } from '../../shared/kube/resources.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { type Audience, Audiences, NOBODY } from './audience.ts';
import { annotationsOf, type Lineage, type Sharing, type Tool } from './tool.ts';
import { replicator, TOOLS } from './tools.ts';

export type Warn = (about: Reference, message: string) => void;

export interface Source {
  place: Place;
  sharings: Map<Tool, Sharing>;
  pushesTo: Audience;
}

export interface Copy extends Lineage {
  place: Place;
  tool: Tool;
  /** Whether Propagator manages it already. */
  taken: boolean;
}

export interface Census {
  sources: Source[];
  copies: Copy[];
}

/** The replicator copies these too. */
const OTHER_KINDS: readonly Resource[] = [
  { kind: 'ServiceAccount', group: '', version: 'v1', plural: 'serviceaccounts' },
  { kind: 'Role', group: 'rbac.authorization.k8s.io', version: 'v1', plural: 'roles' },
  { kind: 'RoleBinding', group: 'rbac.authorization.k8s.io', version: 'v1', plural: 'rolebindings' },
];

function asSource(place: Place, metadata: Metadata, namespaces: Namespaces, warn: Warn): Source | undefined {
  const audiences = new Audiences(namespaces, (message) => warn(place, message));
  const source: Source = { place, sharings: new Map(), pushesTo: NOBODY };
  for (const tool of TOOLS) {
    const own = annotationsOf(tool, metadata);
    for (const key of Object.keys(own).filter((each) => !tool.known.includes(each)))
      warn(place, `the annotation ${quote(tool.prefix + key)} has no equivalent, and is left out`);
    const sharing = tool.asSource(own, audiences, (message) => warn(place, message));
    if (!sharing) continue;
    source.sharings.set(tool, sharing);
    source.pushesTo = audiences.union(source.pushesTo, sharing.pushesTo);
  }
  return source.sharings.size > 0 ? source : undefined;
}

async function reportOtherKinds(cluster: Cluster, warn: Warn): Promise<void> {
  for (const resource of [RESOURCES.Namespace, ...OTHER_KINDS]) {
    const { kind, plural } = resource;
    const items = await cluster.list(resource, { metadataOnly: true }).catch(tolerate(403));
    if (!items)
      warn({ kind, namespace: '*', name: '*' }, `you may not list ${plural}, which ${replicator.name} copies too`);
    for (const { metadata } of items ?? []) {
      const tool = TOOLS.find((each) => Object.keys(annotationsOf(each, metadata)).length > 0);
      if (!tool || tool.asCopy(annotationsOf(tool, metadata), metadata)?.pulls === false) continue;
      const reference = { kind, namespace: metadata.namespace ?? '', name: metadata.name };
      warn(reference, `has annotations of ${tool.name}, which have no equivalent on a ${kind}`);
    }
  }
}

export async function takeCensus(cluster: Cluster, namespaces: Namespaces, warn: Warn): Promise<Census> {
  const census: Census = { sources: [], copies: [] };
  for (const kind of DATA_KINDS) {
    for await (const { metadata } of cluster.client.list(RESOURCES[kind], { metadataOnly: true })) {
      const place = placeOf(kind, metadata);
      const source = asSource(place, metadata, namespaces, warn);
      if (source) census.sources.push(source);
      for (const tool of TOOLS) {
        const lineage = tool.asCopy(annotationsOf(tool, metadata), metadata);
        if (lineage) census.copies.push({ ...lineage, place, tool, taken: isCopy(metadata) });
      }
    }
  }
  await reportOtherKinds(cluster, warn);
  return census;
}

export function descendsFrom({ place, source, tool }: Copy, from: Source): boolean {
  const { kind, namespace, name, key } = from.place;
  if (place.kind !== kind || place.key === key || !from.sharings.has(tool)) return false;
  return source === undefined ? place.name === name : source === `${namespace}/${name}`;
}
