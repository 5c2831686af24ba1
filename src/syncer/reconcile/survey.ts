import type { Observation } from '../../core/plan/observed.ts';
import { isUnread, type Plan } from '../../core/plan/verdict.ts';
import type { ClusterView } from '../../core/plan/view.ts';
import { type Context, noteFailure, withWorkers } from './context.ts';
import { explainError } from './failures.ts';
import { Superseded } from './record.ts';

export interface Survey {
  plan: Plan;
  /** What the plan was made from. */
  view: ClusterView;
  /** Whether something that was seen has to be read again. Another CR's resync can cause that without any event. */
  isOvertaken(): boolean;
}

/**
 * Plans; if the plan says that objects are unread, reads them and plans again.
 *
 * A target that changes meanwhile is judged as it was last seen, as if the news had come a moment later. Taking it for
 * unread would report a copy as behind that never was. The ledger lets no write through on such an observation.
 */
export async function survey(
  context: Context,
  ownerKey: string,
  makePlan: (view: ClusterView) => Plan,
): Promise<Survey> {
  const { caches, failures } = context;
  const current = caches.view;
  const first = makePlan(current);
  const lastSeen = new Map<string, Observation | undefined>();
  for (const { place } of first.targets) lastSeen.set(place.key, current.objectAt(place.key));
  const view: ClusterView = { ...current, objectAt: (key) => current.objectAt(key) ?? lastSeen.get(key) };
  const isOvertaken = (): boolean =>
    first.targets.some(({ place: { key } }) => view.objectAt(key) !== current.objectAt(key));

  const unread = [...first.targets.filter(isUnread), ...first.leftovers.filter(isUnread)]
    .map(({ place }) => place)
    .filter(({ key }) => failures.isReadDue(key));
  if (unread.length === 0) return { plan: first, view, isOvertaken };

  // Before the reads, so that no change after them goes unheard.
  caches.interests.add(
    ownerKey,
    unread.map(({ key }) => key),
  );
  await caches.objects.ruleOut(unread);
  await withWorkers(context, unread, (place) =>
    caches.objects.inspect(place).then(
      (observation) => {
        if (lastSeen.has(place.key)) lastSeen.set(place.key, observation);
        failures.clearRead(place.key);
      },
      (error: unknown) => noteFailure(context, place.key, explainError(error)),
    ),
  );
  // The reads were cut short, and the status must not blame the copies for that.
  if (context.isStopping()) throw new Superseded();
  return { plan: makePlan(view), view, isOvertaken };
}
