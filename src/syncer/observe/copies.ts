import type { ClusterView, Observation, Place } from '../../core/index.ts';
import type { Caches } from '../cache/caches.ts';
import { explainError, type Requests } from '../requests.ts';

/**
 * Reads the places, and returns the cluster as a pass is to see it.
 *
 * A place in `known` that changes meanwhile is shown as it was last seen, as if the news had come a moment later. Taking
 * it for unread would report a copy as behind that never was. The ledger lets no write through on such an observation.
 */
export async function readCopies(
  { view, objects }: Pick<Caches, 'view' | 'objects'>,
  requests: Requests,
  places: readonly Place[],
  known: Iterable<string>,
): Promise<{ view: ClusterView; needsRereading(): boolean }> {
  const lastSeen = new Map<string, Observation | undefined>();
  for (const key of known) lastSeen.set(key, view.objectAt(key));

  await objects.ruleOut(places);
  await requests.sideBySide(places, (place) =>
    objects.inspect(place).then(
      (observation) => {
        if (lastSeen.has(place.key)) lastSeen.set(place.key, observation);
        requests.backoffs.clearRead(place.key);
      },
      (error: unknown) => requests.fail(place.key, explainError(error)),
    ),
  );
  return {
    view: { ...view, objectAt: (key) => view.objectAt(key) ?? lastSeen.get(key) },
    needsRereading: () => [...lastSeen].some(([key, seen]) => seen !== undefined && view.objectAt(key) === undefined),
  };
}
