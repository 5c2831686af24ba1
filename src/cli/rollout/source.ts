// The source of a CR, to tell whether its status is behind.
import { type Address, DATA_KINDS, describe, parseKey } from '../../shared/api/address.ts';
import type { CustomResource } from '../../shared/api/kind.ts';
import { hasCode } from '../../shared/kube/api-error.ts';
import { RESOURCES } from '../../shared/kube/resources.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Terminal } from '../terminal/terminal.ts';
import type { ObservedSource } from './progress.ts';

function sourceOf({ status }: CustomResource): Address | undefined {
  const reference = parseKey(status?.source ?? '');
  const kind = DATA_KINDS.find((each) => each === reference?.kind);
  return reference && kind && { ...reference, kind };
}

export async function observeSource(
  { client }: Cluster,
  resource: CustomResource,
  terminal: Terminal,
): Promise<ObservedSource> {
  const source = sourceOf(resource);
  if (!source) return 'unknown';
  try {
    const object = await client.get(RESOURCES[source.kind], source, { metadataOnly: true });
    return object ? { version: object.metadata.resourceVersion ?? '' } : 'missing';
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    terminal.warn(`you may not get ${describe(source)}, so an edit that the syncer has not yet seen goes unnoticed`);
    return 'unknown';
  }
}
