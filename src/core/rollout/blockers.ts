import type { Intent } from '../../shared/api/intent.ts';
import { FAILURE_KEY } from '../failures.ts';
import type { Observed } from '../observed.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Explanation } from '../plan/verdict.ts';
import type { Stable } from './stable.ts';
import { isUnproven, type Rollout } from './state.ts';

const NO_RIGHTS: Explanation = {
  reason: 'WorkloadRightsMissing',
  message:
    'spec.strategy.restartWorkloads needs the chart value workloadRestarts, which is off; nothing rolls out until then',
};

export function storeError({ failures }: Pick<Observed, 'failures'>): Explanation | undefined {
  const failure = failures.get(FAILURE_KEY.storeRevision);
  return failure && { reason: 'RevisionNotStored', message: `the revision could not be stored: ${failure.message}` };
}

/** What stops all batches, although there is content to serve. */
export function blockerOf(
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  { content, stable, isStored }: { content: SourceContent; stable: Stable; isStored: boolean },
): Explanation | undefined {
  const notStored = !isStored && isUnproven(rollout, intent) ? storeError(observed) : undefined;
  if (notStored) return notStored;
  if (!content.found && intent.pinnedRevision === undefined) return content.lookup;
  if (intent.strategy.restartWorkloads && !observed.view.policy.workloadRestarts) return NO_RIGHTS;
  return stable.problem;
}
