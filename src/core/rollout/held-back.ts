// Namespaces where a change cannot be put to the test. Under a gate, they wait until a workload elsewhere has passed on it.
import { type Change, type Explanation, isWrite, type Write } from '../plan/verdict.ts';
import { usesChange } from '../workloads/usage.ts';
import type { Workload } from '../workloads/workload.ts';
import { refusesRestarts, restartNotAllowed } from './consent.ts';
import type { Inputs } from './inputs.ts';
import { needingRestart, restartNeeded } from './restart-needed.ts';
import { needsEvidence, type Rollout } from './state.ts';

/** The reasons for a wait in which every namespace that is left needs another to go first. */
export const CANNOT_GO_FIRST = ['RestartNotAllowed', 'RestartNeeded'];

/** The updates that would bring a content which no workload has passed on yet. */
export function untriedUpdates(changes: readonly Change[], rollout: Rollout, inputs: Inputs): Write[] {
  if (!needsEvidence(rollout, inputs.intent)) return [];
  return changes.filter(isWrite).filter(({ observed }) => observed !== undefined);
}

/** The workloads that would get an untried update without being judged on it. */
function unjudged(write: Write, workloads: readonly Workload[], inputs: Inputs): readonly Workload[] {
  return refusesRestarts(write.place, inputs)
    ? workloads.filter(({ uses }) => usesChange(uses, write))
    : needingRestart(write, workloads, inputs);
}

/**
 * A namespace that allows no restarts is listed now, and waits until that has been done. Any other is listed only when its
 * batch is due, which is then looked at again.
 */
export function isHeldBack(write: Write, inputs: Inputs): boolean {
  const { namespace } = write.place;
  const { workloads } = inputs;
  const listed = refusesRestarts(write.place, inputs)
    ? workloads.lastSeenIn(namespace)
    : (workloads.seenIn(namespace) ?? []);
  return listed === undefined || unjudged(write, listed, inputs).length > 0;
}

/** Why none of these can go first. Undefined while one has not been looked at. */
export function whyAllHeldBack(writes: readonly Write[], inputs: Inputs): Explanation | undefined {
  const lists = writes.map(({ place }) => inputs.workloads.lastSeenIn(place.namespace));
  if (lists.includes(undefined)) return undefined;
  const refusing = writes.map(({ place }) => place).filter((place) => refusesRestarts(place, inputs));
  if (refusing.length > 0) return restartNotAllowed(refusing, inputs);
  return restartNeeded(
    writes.flatMap((write, index) => unjudged(write, lists[index] ?? [], inputs).map(({ key }) => key)),
  );
}
