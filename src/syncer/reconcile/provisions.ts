// The requests around a step that concern its content: the source, and the stored revisions.

import type { Payload } from '../../core/content/payload.ts';
import { type SourceContent, unknownContent } from '../../core/plan/source.ts';
import type { Explanation } from '../../core/plan/verdict.ts';
import { describe, keyOf } from '../../shared/api/address.ts';
import type { Intent } from '../../shared/api/intent.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { NotLeader } from '../leadership.ts';
import { type Footing, readFooting, readSupply } from '../revisions/supply.ts';
import { isOnTrial } from '../rollout/standing.ts';
import { type Context, noteFailure } from './context.ts';
import { explainError } from './failures.ts';
import type { ResourceRecord } from './record.ts';

/** What can go wrong with the history. Each is a reason, and the key under which it backs off. */
export const HISTORY_MISHAPS = {
  RevisionNotStored: 'the revision could not be stored',
  RevisionNotPruned: 'an old revision could not be removed',
};

/** A source that cannot be read is never taken for a missing one. */
async function tryReadSupply(context: Context, intent: Intent, rollout: Rollout | undefined): Promise<SourceContent> {
  const { source } = intent;
  try {
    const supply = await readSupply(context.caches.objects, intent, rollout);
    context.failures.clear(keyOf(source));
    return supply;
  } catch (error) {
    const explanation = explainError(error);
    noteFailure(context, keyOf(source), explanation);
    return unknownContent({
      reason: 'SourceUnreadable',
      message: `cannot read ${describe(source)}: ${explanation.message}`,
    });
  }
}

/**
 * The spec and the source come by separate watches, and either can lag. So when one has changed, the other is read
 * live: users suspend or filter and then edit the source, or mend it and then resume, and rely on that order.
 */
export async function supplyFor(context: Context, record: ResourceRecord, intent: Intent): Promise<SourceContent> {
  const { observedGeneration = -1, observedSourceVersion, rollout } = record.status;
  // A new CR is no edit, so a thousand new mirrors still share one read of their source.
  const isEdited = observedGeneration > 0 && observedGeneration !== record.declaration.object.metadata.generation;
  if (isEdited) context.caches.objects.distrust(intent.source);
  const supply = await tryReadSupply(context, intent, rollout);
  if (supply.version !== observedSourceVersion) await record.confirm();
  return supply;
}

interface Upkeep {
  rollout: Rollout | undefined;
  /** Is reported, and by itself holds nothing up. */
  mishap?: Explanation | undefined;
}

async function keepUp(
  context: Context,
  reason: keyof typeof HISTORY_MISHAPS,
  rollout: Rollout,
  change: Promise<Rollout>,
  payload?: Payload,
): Promise<Upkeep> {
  try {
    const changed = await change;
    context.failures.clear(reason);
    return { rollout: changed };
  } catch (error) {
    if (error instanceof NotLeader) throw error;
    const explanation = explainError(error, payload);
    noteFailure(context, reason, explanation);
    return { rollout, mishap: { reason, message: `${HISTORY_MISHAPS[reason]}: ${explanation.message}` } };
  }
}

/** Stores the revision and loads the stable one. A revision goes on trial only once it is stored. */
export async function provide(
  context: Context,
  intent: Intent,
  rollout: Rollout | undefined,
  supply: SourceContent,
): Promise<Upkeep & Footing> {
  const { history, caches, clock } = context;
  const { payload } = supply;
  const footing = await readFooting(caches.objects, intent, rollout, supply);
  if (!rollout || !payload || intent.historyLimit === 0 || intent.pinnedRevision !== undefined)
    return { rollout, ...footing };
  const upkeep = await keepUp(
    context,
    'RevisionNotStored',
    rollout,
    history.store(rollout, intent, payload, clock()),
    payload,
  );
  return { ...upkeep, ...footing, hindrance: (isOnTrial(rollout, { intent }) && upkeep.mishap) || footing.hindrance };
}

export async function prune(
  context: Context,
  record: ResourceRecord,
  intent: Intent,
  rollout: Rollout | undefined,
): Promise<Upkeep> {
  if (!rollout) return { rollout };
  return keepUp(
    context,
    'RevisionNotPruned',
    rollout,
    context.history.prune(rollout, intent, () => record.isCurrent()),
  );
}
