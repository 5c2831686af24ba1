// What a rollout stands on besides its own content: the stable revision, and the rights and storage that it needs.
import type { Intent } from '../../shared/api/intent.ts';
import { Payload } from '../content/payload.ts';
import { FAILURE_KEY, type Observed } from '../observed.ts';
import { revisionOn } from '../plan/observed.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Explanation, Plan } from '../plan/verdict.ts';
import { revisionUnreadable, storedRevision } from './content.ts';
import { copyIn } from './inputs.ts';
import { hasStableContent, isUnproven, type Rollout } from './state.ts';

export interface Stable {
  /** Set while another revision is on trial or has failed, if this one can be served. */
  payload?: Payload;
  canRollBack: boolean;
  problem?: Explanation;
}

/**
 * The stable fingerprint is unknown if the revision's Secret was lost together with the key, or before an upgrade. The
 * copies that were written last while it was stable then tell whether the source has its content again.
 */
export function withStableRecognised(rollout: Rollout, { targets }: Plan): Rollout {
  const { stableRevision, stableFingerprint, fingerprint } = rollout;
  if (stableRevision === undefined || stableFingerprint !== undefined) return rollout;
  const written = targets.map((verdict) => revisionOn(copyIn(verdict)));
  const latest = written.reduce((most, each) => (each <= stableRevision ? Math.max(most, each) : most), 0);
  const isBack = targets.some(({ action }, index) => action === 'none' && written[index] === latest);
  return isBack ? { ...rollout, stableFingerprint: fingerprint } : rollout;
}

export function stableRevisionOf(rollout: Rollout, intent: Intent, observed: Observed, wanted: Payload): Stable {
  const { stableRevision } = rollout;
  if (stableRevision === undefined || !isUnproven(rollout, intent) || hasStableContent(rollout))
    return { canRollBack: false };
  const stored = storedRevision(stableRevision, intent, observed);
  if (stored === 'unread') return { canRollBack: true, problem: revisionUnreadable(stableRevision, observed) };
  if (stored === 'missing' && intent.strategy.gate?.onFailure === 'rollback') {
    const remedy = 'put its content back into the source, or set spec.strategy.healthGate.onFailure to halt';
    const message = `the stable revision, ${stableRevision}, is not stored, so there is nothing to roll back to; ${remedy}`;
    return { canRollBack: false, problem: { reason: 'RevisionMissing', message } };
  }
  // When only the key filter has narrowed, the stable revision as it may be served is the one on trial.
  const differs = stored instanceof Payload && stored.checksum !== wanted.checksum;
  return differs ? { payload: stored, canRollBack: true } : { canRollBack: false };
}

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
