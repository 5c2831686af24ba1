// A revision that is replaced during its trial gets no verdict, and the one that replaces it may have to wait for days: for
// a window, an approval or valid content. A workload that never passed must not be left on it meanwhile.
import { bakeMsOf } from '../checks/bake.ts';
import { revisionOn } from '../plan/observed.ts';
import type { Verdict } from '../plan/verdict.ts';
import { copyIn, hasContent, type Inputs, verdictOnCopyOf } from './inputs.ts';
import { isOnTrial, isPassing, type Rollout } from './state.ts';

/** The copies of such workloads, each with the time at which it goes back to the stable revision. */
export function rollbackTimes(rollout: Rollout, inputs: Inputs): [Verdict, number][] {
  const { gate } = inputs.intent.strategy;
  if (gate?.onFailure !== 'rollback' || !isOnTrial(rollout, inputs.intent)) return [];
  return rollout.watched.flatMap((watched): [Verdict, number][] => {
    const isReplaced = watched.attempt !== rollout.attempt && watched.revision !== rollout.stableRevision;
    const verdict = isReplaced && watched.gated && !isPassing(watched) ? verdictOnCopyOf(watched, inputs) : undefined;
    if (!verdict || revisionOn(copyIn(verdict)) !== watched.revision || hasContent(verdict, inputs)) return [];
    const from = 'restartedAt' in watched ? watched.restartedAt : rollout.startedAt;
    return [[verdict, from + gate.timeoutSeconds * 1000 + bakeMsOf(watched, gate)]];
  });
}
