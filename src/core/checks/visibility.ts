import { isUnread } from '../plan/verdict.ts';
import { verdictOnCopyOf } from '../rollout/inputs.ts';
import { owedRestarts } from '../rollout/restarts.ts';
import { isOnTrial } from '../rollout/state.ts';
import { type Check, PASS, pending } from './check.ts';

/** What cannot be read may have the revision, and be broken by it. So the rollout neither goes on nor ends. */
export const everythingVisible: Check = (rollout, inputs) => {
  if (!isOnTrial(rollout, inputs.intent)) return PASS;
  const verdicts = rollout.watched.filter(({ gated }) => gated).map((watched) => verdictOnCopyOf(watched, inputs));
  const hidden =
    verdicts.find((verdict) => verdict && isUnread(verdict))?.place ?? owedRestarts(rollout, inputs).unlisted[0];
  return hidden ? pending('AwaitingWorkloads', `waits until it can see what became of ${hidden.namespace}`) : PASS;
};
