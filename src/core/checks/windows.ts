import { hasContent } from '../rollout/inputs.ts';
import { wasStable } from '../rollout/state.ts';
import { type Check, PASS, paused } from './check.ts';

export const insideWindow: Check = (_rollout, { intent, view, now }) => {
  const opensAt = intent.strategy.windows.length > 0 ? view.cache.nextWindow(intent, now) : now;
  return opensAt > now ? paused('OutsideWindow', 'waits for a window', opensAt) : PASS;
};

/** A revision that no copy could take would otherwise become stable, and then go out whenever a hold ends. */
export const startedInsideWindow: Check = (rollout, inputs) => {
  const { targets } = inputs.plan;
  const isUnstarted =
    !wasStable(rollout, inputs.intent) &&
    targets.some(({ action }) => action === 'hold') &&
    !targets.some((each) => hasContent(each, inputs));
  return isUnstarted ? insideWindow(rollout, inputs) : PASS;
};
