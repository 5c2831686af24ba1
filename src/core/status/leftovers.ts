// What a stored status shows of copies outside the targets, for a reader that has not looked for them itself.
import type { Intent } from '../../shared/api/intent.ts';
import type { Status } from '../../shared/api/status.ts';
import { specHashes } from '../hashes.ts';

/** Whether a pass has taken up the spec's targets as they are now. */
export function hasStoredReach(intent: Intent, { rollout }: Status): boolean {
  return rollout?.progress.reach === specHashes(intent).reachHash;
}

/** Whether an edit of the spec's targets has yet to be carried out in full. */
export function isDroppingTargets(intent: Intent, status: Status): boolean {
  return !!status.rollout && (!!status.rollout.progress.isDropping || !hasStoredReach(intent, status));
}

/**
 * Whether a pass on this very spec has found no copy outside the targets. The generation alone does not show that, since
 * a pass that failed stores the generation too.
 */
export function showsNoLeftovers(intent: Intent, status: Status): boolean {
  const { rollout, observedGeneration, targetCount = 0, syncedCount = 0, outOfSyncCount = 0 } = status;
  if (!rollout || observedGeneration !== intent.generation || rollout.replacementMissing) return false;
  return syncedCount + outOfSyncCount <= targetCount && !isDroppingTargets(intent, status);
}
