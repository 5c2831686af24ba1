// Which revisions are stored, and which are deleted again.

import { keyOf } from '../../shared/api/address.ts';
import { holdsRevisionsBack, type Intent } from '../../shared/api/intent.ts';
import { loneSource } from '../../shared/api/sources.ts';
import type { StoredRevision } from '../../shared/api/status.ts';
import { timestamp } from '../../shared/time.ts';
import { Document } from '../content/document.ts';
import { holdsRevision, type Revision } from '../content/revision.ts';
import { FAILURE_KEY } from '../failures.ts';
import type { Observed } from '../observed.ts';
import { storedRevision } from './content.ts';
import { hasStableContent, type Rollout } from './state.ts';

export interface RevisionDeletion {
  id: string;
  revision: number;
}

/** The newest within the limit, and those in use whatever their age. Those that were held back for good go first. */
export function worthKeeping(rollout: Rollout, intent: Intent): StoredRevision[] {
  const { revision, stableRevision, revocation } = rollout;
  if (intent.historyLimit === 0) return [];
  const history = rollout.history.filter((stored) => stored.revision > (revocation?.upTo ?? 0));
  const inUse = [revision, stableRevision, intent.pinnedRevision];
  const worth = (stored: StoredRevision): number =>
    Number(!holdsRevisionsBack(intent) || stored.completed === true || stored.revision === revision);
  const withinLimit = history.toSorted((a, b) => worth(a) - worth(b)).slice(-intent.historyLimit);
  return history.filter((stored) => withinLimit.includes(stored) || inUse.includes(stored.revision));
}

/** The numbers under which the payload should be stored, and is not known to be. */
export function revisionsToStore(rollout: Rollout, intent: Intent, observed: Observed, content: Revision): number[] {
  if (intent.historyLimit === 0) return [];
  const { revision, stableRevision = revision } = rollout;
  const isLost = (each: number): boolean => storedRevision(each, intent, observed) === 'missing';
  const reading = observed.revisions.get(revision);
  // A pinned revision is served through today's key filter, and that must not replace what is stored.
  const isStored =
    intent.pinnedRevision === undefined
      ? reading === 'hidden' || (reading instanceof Document && holdsRevision(reading, content))
      : !isLost(revision);
  const restoresStable = stableRevision !== revision && hasStableContent(rollout) && isLost(stableRevision);
  return [...(isStored ? [] : [revision]), ...(restoresStable ? [stableRevision] : [])];
}

/**
 * Lists the revision as soon as it is to be stored, or a quick second edit would leave a Secret that nothing prunes.
 * One whose Secret was refused is taken off the list again, so that nobody pins it.
 */
export function withRevisionInHistory(rollout: Rollout, intent: Intent, observed: Observed, now: number): Rollout {
  const { revision, history } = rollout;
  if (intent.historyLimit === 0) return rollout;
  const isRefused = observed.revisions.get(revision) === 'missing' && observed.failures.has(FAILURE_KEY.storeRevision);
  const others = history.filter((stored) => stored.revision !== revision);
  if (isRefused) return { ...rollout, history: others };
  const lone = loneSource(intent);
  const source = lone && keyOf(lone);
  if (others.length === history.length)
    return {
      ...rollout,
      history: [
        ...others,
        {
          revision,
          time: timestamp(now),
          source,
          ...(revision === rollout.stableRevision && rollout.stage.name === 'Complete' && { completed: true }),
        },
      ],
    };
  // A new source with the same content keeps the revision, which is stored again. An entry without a source stays
  // as it is, so that an upgrade writes no status.
  const hasMoved = (stored: StoredRevision): boolean =>
    (stored.source ?? source) !== source &&
    (stored.revision === revision || typeof storedRevision(stored.revision, intent, observed) === 'object');
  return history.some(hasMoved)
    ? { ...rollout, history: history.map((stored) => (hasMoved(stored) ? { ...stored, source } : stored)) }
    : rollout;
}

/** A revision stays on the list until its Secret is gone. */
export function prune(rollout: Rollout, intent: Intent, { done }: Observed): [Rollout, RevisionDeletion[]] {
  const idOf = (revision: number): string => `delete revision ${revision}`;
  const kept = worthKeeping(rollout, intent);
  const history = rollout.history.filter((stored) => kept.includes(stored) || !done.has(idOf(stored.revision)));
  const surplus = history.filter((stored) => !kept.includes(stored));
  return [{ ...rollout, history }, surplus.map(({ revision }) => ({ id: idOf(revision), revision }))];
}
