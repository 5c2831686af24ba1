import { parseKey, type Reference } from '../address.ts';
import type { Kind } from '../kind.ts';
import { configPropagation } from './config-propagation.ts';
import { secretMirror } from './secret-mirror.ts';
import { sharedResource } from './shared-resource.ts';

export const KINDS: readonly Kind[] = [sharedResource, configPropagation, secretMirror];

/**
 * For a list of every tenant's CRs. The API server decodes a whole page before we can see that it is too large, and takes
 * seconds for a hundred CRs of the largest size, during which it is slow for everyone.
 */
export const CRS_PER_PAGE = 32;

export function kindNamed(name: string): Kind | undefined {
  return KINDS.find(({ kind }) => kind === name);
}

/** The CR that an owner annotation names, if it could be one of ours. */
export function parseOwner(key: string | undefined): { kind: Kind; owner: Reference } | undefined {
  const owner = parseKey(key ?? '');
  const kind = owner && kindNamed(owner.kind);
  return kind && { kind, owner };
}
