// The stable revision, while another is on trial or has failed.
import type { Intent } from '../../shared/api/intent.ts';
import type { Payload } from '../content/payload.ts';
import type { Observed } from '../observed.ts';
import { revisionOn } from '../plan/observed.ts';
import type { Explanation, Plan } from '../plan/verdict.ts';
import { revisionUnreadable, storedRevision } from './content.ts';
import { copyIn, hasContent } from './inputs.ts';
import { FormerSource } from './renamed-source.ts';
import { hasStableContent, isUnproven, type Rollout } from './state.ts';

export interface Stable {
  /** Set while another revision is on trial or has failed, if this one can be served. */
  payload?: Payload;
  /** Set if it came from a source of another name, and so is only for the copies that had it. */
  former?: FormerSource | undefined;
  canRollBack: boolean;
  problem?: Explanation;
}

/**
 * The stable fingerprint is unknown if the revision's Secret was lost together with the key or the CR's uid, or before an
 * upgrade. The copies that were written last while it was stable then tell whether the source has its content again.
 */
export function withStableRecognised(rollout: Rollout, { targets }: Plan, payload: Payload): Rollout {
  const { stableRevision, stableFingerprint, fingerprint } = rollout;
  if (stableRevision === undefined || stableFingerprint !== undefined) return rollout;
  const written = targets.map((verdict) => revisionOn(copyIn(verdict)));
  const latest = written.reduce((most, each) => (each <= stableRevision ? Math.max(most, each) : most), 0);
  const isBack =
    latest > 0 && targets.some((verdict, index) => written[index] === latest && hasContent(verdict, { payload }));
  return isBack ? { ...rollout, stableFingerprint: fingerprint } : rollout;
}

export function stableRevisionOf(
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  wanted: Payload,
  { targets }: Plan,
): Stable {
  const { stableRevision } = rollout;
  if (stableRevision === undefined || !isUnproven(rollout, intent) || hasStableContent(rollout))
    return { canRollBack: false };
  // Content can settle without any history, and then there is nothing to read.
  if (intent.historyLimit === 0) return { canRollBack: false };
  const stored = storedRevision(stableRevision, intent, observed);
  if (stored === 'unread') return { canRollBack: true, problem: revisionUnreadable(stableRevision, observed) };
  if (stored === 'missing' && intent.strategy.gate?.onFailure === 'rollback') {
    const remedy = 'put its content back into the source, or set spec.strategy.healthGate.onFailure to halt';
    const message = `the stable revision, ${stableRevision}, is not stored, so there is nothing to roll back to; ${remedy}`;
    return { canRollBack: false, problem: { reason: 'RevisionMissing', message } };
  }
  const former = stored === 'other-source' ? FormerSource.of(stableRevision, intent, observed) : undefined;
  const hadIt =
    former && former.payload.checksum !== wanted.checksum && targets.some(({ place }) => former.wasAt(place));
  if (hadIt) return { payload: former.payload, former, canRollBack: true };
  // When only the key filter has narrowed, the stable revision as it may be served is the one on trial.
  const differs = typeof stored === 'object' && stored.payload.checksum !== wanted.checksum;
  return differs ? { payload: stored.payload, canRollBack: true } : { canRollBack: false };
}
