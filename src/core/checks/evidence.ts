import { hasEvidence, isPassing } from '../rollout/state.ts';
import { type Vanished, without } from '../rollout/watched.ts';
import { type Check, PASS } from './check.ts';

/** Deleting a canary that crashes must not turn its batch into one that had nothing to judge. */
export const evidenceRemains: Check<readonly Vanished[]> = (rollout, _inputs, vanished) => {
  const lost = vanished.find(({ watched }) => !isPassing(watched));
  if (!lost || hasEvidence(rollout)) return PASS;
  const { watched } = without(
    rollout,
    vanished.map((each) => each.watched),
  );
  if (watched.some((each) => each.gated && each.attempt === rollout.attempt && !each.asIs)) return PASS;
  return { result: 'fail', workload: lost.watched.key, cause: `${lost.why}, and no other workload has passed` };
};
