// The value of the pod-template annotation that restarts a workload.
import { keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { identify } from '../identify.ts';

/** The CR and the revision that a workload was restarted for. */
export interface Occasion {
  owner: Intent['owner'];
  revision: number;
}

function signatureOf(owner: Intent['owner']): string {
  return `${keyOf(owner)} (${owner.uid.slice(0, 8)}`;
}

/** It depends only on the CR and the revision, so setting it twice restarts once. */
export function restartMark({ owner, pinnedRevision, projection }: Intent, revision: number): string {
  // A pinned revision keeps its number when the key filter narrows it.
  const filter = pinnedRevision === undefined ? '' : `, filter ${identify(projection).slice(0, 8)}`;
  return `${signatureOf(owner)}${filter}) revision ${revision}`;
}

/**
 * Whether a template with this mark is from before that restart, as after `kubectl rollout undo`. Another CR's mark is
 * taken for a later restart, whose pods have read our copy too.
 */
export function predates(mark: string | undefined, { owner, revision }: Occasion): boolean {
  return mark === undefined || (mark.startsWith(signatureOf(owner)) && !mark.endsWith(` revision ${revision}`));
}
