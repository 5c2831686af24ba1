import { MANAGED } from '../api/markers.ts';
import { TOKEN_TYPES } from '../api/secret-types.ts';
import { selectorText } from '../api/selector.ts';
import type { SelectedSource } from '../api/sources.ts';
import type { KubeClient } from './client.ts';
import type { KubeObject } from './objects.ts';
import { RESOURCES } from './resources.ts';

/** The metadata of what a source's selector matches, without copies and tokens. */
export function listMatches(
  client: KubeClient,
  { kind, namespace, selector }: SelectedSource,
): AsyncIterable<KubeObject> {
  const query = {
    labelSelector: [selectorText(selector), `${MANAGED}!=true`].filter(Boolean).join(','),
    fieldSelector: kind === 'Secret' ? TOKEN_TYPES.map((type) => `type!=${type}`).join(',') : undefined,
  };
  return client.list(RESOURCES[kind], { namespace, metadataOnly: true, query });
}
