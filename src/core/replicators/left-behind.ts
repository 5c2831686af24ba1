// Another replicator's copies that a generated CR does not take over. Unreported, they would keep their old value
// unnoticed.
import { type DataKind, keyOf } from '../../shared/api/address.ts';
import { mayWriteIn } from '../../shared/api/consent.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { ACCEPT_FROM } from '../../shared/api/markers.ts';
import { loneSource } from '../../shared/api/sources.ts';
import type { Namespace, Target } from '../../shared/api/targets.ts';
import type { Metadata } from '../../shared/kube/objects.ts';
import type { Policy } from '../../shared/settings.ts';
import type { Lingering } from '../plan/verdict.ts';
import type { PlanInputs } from '../plan/view.ts';
import { glanceAt } from './annotations.ts';
import { isOrWasCopy } from './stubs.ts';

/** kubernetes-replicator's markers name no source. */
const ANYWHERE = '*';

function originOf(tool: string, kind: DataKind, namespace: string, name: string): string {
  return `${tool} pushed ${keyOf({ kind, namespace, name })}`;
}

/** The sources that another tool's markers give as this object's origin. `originsFor` makes the same keys from a CR. */
export function originsOn(kind: DataKind, metadata: Metadata, { compatTools }: Policy): string[] {
  return (isOrWasCopy(metadata) ? [] : glanceAt(kind, metadata)).flatMap(({ tool, copyOf, hasSettings }) => {
    const { namespace = ANYWHERE, name = metadata.name } = copyOf?.source ?? {};
    const isCopy = copyOf && (copyOf.source || !hasSettings);
    return isCopy && compatTools.includes(tool.id) ? originOf(tool.id, kind, namespace, name) : [];
  });
}

/**
 * The origins whose copies concern this CR. A copy that names no source may be any tenant's, so only a CR in a trusted
 * namespace hears of such a copy.
 */
export function originsFor(intent: Intent): string[] {
  const { isGenerated, takesOverFrom, authorization, reach } = intent;
  const source = loneSource(intent);
  if (!isGenerated || !takesOverFrom || !source || !reach.matched) return [];
  const homes = authorization === 'author' ? [source.namespace, ANYWHERE] : [source.namespace];
  return homes.map((namespace) => originOf(takesOverFrom, source.kind, namespace, source.name));
}

function remedyIn(namespace: Namespace, { intent, view: { policy } }: PlanInputs): string {
  if (!mayWriteIn(intent, namespace, policy))
    return `have its Namespace list ${intent.owner.namespace} in the annotation ${ACCEPT_FROM}`;
  return 'its namespace is excluded, and is served only if a source in COMPAT_SOURCE_NAMESPACES spells it out';
}

export function leftBehind(inputs: PlanInputs, targets: ReadonlyMap<string, Target>): Lingering[] {
  const { intent, view } = inputs;
  return originsFor(intent)
    .flatMap((origin) => [...(view.annotatedWith?.(origin) ?? [])])
    .flatMap((place): Lingering[] => {
      const namespace = view.namespaces.get(place.namespace);
      const isSource = place.namespace === intent.owner.namespace && place.name === intent.output.name;
      if (
        targets.has(place.key) ||
        view.overQuota?.has(place.key) ||
        isSource ||
        !namespace ||
        namespace.terminating ||
        !intent.reach.matched?.includes(namespace)
      )
        return [];
      const message = `it is ${intent.takesOverFrom}'s copy, and gets no more updates; ${remedyIn(namespace, inputs)}. Or delete it`;
      return [{ action: 'linger', place, reason: 'LeftBehind', message }];
    });
}
