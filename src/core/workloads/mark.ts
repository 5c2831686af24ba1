// The value of the pod-template annotation that restarts a workload. Users' workloads hold it, so it is a format.
import { keyOf } from '../../shared/api/address.ts';
import type { Intent, Owner } from '../../shared/api/intent.ts';
import { filterHash } from '../hashes.ts';

function signatureOf(owner: Owner): string {
  return `${keyOf(owner)} (${owner.uid.slice(0, 8)}`;
}

/** It depends only on the CR and the revision, so setting it twice restarts once. */
export function restartMark(intent: Intent, revision: number): string {
  // A pinned revision keeps its number when the key filter narrows it.
  const filter = intent.pinnedRevision === undefined ? '' : `, filter ${filterHash(intent)}`;
  return `${signatureOf(intent.owner)}${filter}) revision ${revision}`;
}

/** For a workload that must restart although it has the mark for this revision already. */
export function secondMark(mark: string): string {
  return mark.replace(') revision ', ', again) revision ');
}

/** Whether the mark is from this CR, or from an earlier one of its name. */
export function isMarkOf(mark: string | undefined, owner: Owner): boolean {
  return mark?.startsWith(`${keyOf(owner)} (`) ?? false;
}

/** Whether the mark is this CR's for that revision, pinned or not. */
export function isMarkFor(mark: string | undefined, owner: Owner, revision: number): boolean {
  return mark !== undefined && mark.startsWith(signatureOf(owner)) && mark.endsWith(` revision ${revision}`);
}

/**
 * Whether a template with this mark is from before that restart, as after `kubectl rollout undo`. That includes the
 * mark of an earlier CR of this name. Another CR's mark may be from a later restart, whose pods have read our copy too.
 */
export function predates(mark: string | undefined, owner: Owner, revision: number): boolean {
  return mark === undefined || (isMarkOf(mark, owner) && !isMarkFor(mark, owner, revision));
}
