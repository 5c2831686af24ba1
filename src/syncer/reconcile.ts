import { decide, readRollout } from '../core/index.ts';
import type { Intent } from '../shared/api/intent.ts';
import type { Applier } from './apply/applier.ts';
import type { Observer } from './observe/observer.ts';
import type { Reporter } from './report/reporter.ts';
import type { Resource } from './resource.ts';

export interface Steps {
  observer: Observer;
  applier: Applier;
  reporter: Reporter;
}

/**
 * One pass over a live CR with a valid spec. It returns when the next is due, which is at once if it has acted: what
 * came of an action is for the next pass to observe.
 */
export async function reconcile(
  { observer, applier, reporter }: Steps,
  resource: Resource,
  intent: Intent,
  now: number,
  isTouched: () => boolean,
): Promise<number> {
  const state = readRollout(reporter.stateOf(resource), now);
  const observed = await observer.observe(resource, intent, state, now);
  const decision = decide(intent, observed, state, now);
  const results = await applier.apply(resource, intent, decision, isTouched);
  await reporter.report(resource, decision, results, now);
  return observed.needsRereading() ? now : decision.wakeAt;
}
