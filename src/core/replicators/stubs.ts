// Stubs: objects that somebody has made, and that ask to be filled. A request is a key that a CR can work out too.
import { type DataKind, keyOf } from '../../shared/api/address.ts';
import type { Tool } from '../../shared/api/generated.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { isCopy, JOINED, listIn, OUR_ANNOTATIONS, PULL_FROM, RELEASED_FROM } from '../../shared/api/markers.ts';
import { loneSource } from '../../shared/api/sources.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import { glanceAt } from './annotations.ts';

/** A namespace, a slash and a name. */
const LONGEST_REQUEST = 317;

function requestTo(tool: Tool, kind: DataKind, { namespace, name }: { namespace: string; name: string }): string {
  return `${tool} ${keyOf({ kind, namespace, name })}`;
}

/** Whether a CR has written the object. Its author, who may be from another namespace, can have set any annotation on it. */
export function isOrWasCopy(metadata: Pick<Metadata, 'labels' | 'annotations'>): boolean {
  return isCopy(metadata) || metadata.annotations?.[RELEASED_FROM] !== undefined;
}

/** What the object asks for. On one that a CR has written, only what its maker wrote counts. */
export function requestsOn(kind: DataKind, metadata: Metadata): string[] {
  const { annotations: all = {} } = metadata;
  if (isOrWasCopy(metadata) && !(JOINED in all)) return [];
  const given = new Set(listIn(all, OUR_ANNOTATIONS));
  const annotations = Object.fromEntries(Object.entries(all).filter(([key]) => !given.has(key)));
  const direct = annotations[PULL_FROM]?.trim().slice(0, LONGEST_REQUEST);
  const byTools = glanceAt(kind, { ...metadata, annotations }).flatMap(({ tool, pullsFrom }) =>
    pullsFrom ? requestTo(tool.id, kind, pullsFrom) : [],
  );
  return direct ? [direct, ...byTools] : byTools;
}

/** The requests that a CR answers. */
export function requestsFor(intent: Intent): string[] {
  const { owner, reach, takesOverFrom } = intent;
  const source = loneSource(intent);
  if (!reach.pulls) return [];
  return [
    `${owner.namespace}/${owner.name}`,
    ...(source && takesOverFrom ? [requestTo(takesOverFrom, source.kind, source)] : []),
  ];
}

export function asksFor(intent: Intent, metadata: Metadata): boolean {
  const answered = requestsFor(intent);
  return requestsOn(intent.output.kind, metadata).some((request) => answered.includes(request));
}
