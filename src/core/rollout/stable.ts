// The stable revision, while another is on trial or has failed.

import type { Intent } from '../../shared/api/intent.ts';
import type { Payload } from '../content/payload.ts';
import type { Observed } from '../observed.ts';
import { revisionOn } from '../plan/observed.ts';
import type { Explanation, Plan, Verdict } from '../plan/verdict.ts';
import { waveOf } from './batches.ts';
import { revisionUnreadable, storedRevision } from './content.ts';
import { copyIn, hasContent, type Inputs } from './inputs.ts';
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

/** The copies that were written last while that revision was stable. Released ones bear no number, and then the wave tells. */
function copiesOnStable(stableRevision: number, { targets }: Plan, inputs: Pick<Inputs, 'intent' | 'view'>): Verdict[] {
  const written = targets.map((verdict) => revisionOn(copyIn(verdict)));
  const latest = written.reduce((most, each) => (each <= stableRevision ? Math.max(most, each) : most), 0);
  if (latest > 0) return targets.filter((_, index) => written[index] === latest);
  const waves = targets.map(({ place }) => waveOf(place.namespace, inputs));
  const lastWave = waves.reduce((a, b) => Math.max(a, b), 0);
  const last = targets.filter((verdict, index) => waves[index] === lastWave && copyIn(verdict));
  const checksums = new Set(last.map((verdict) => copyIn(verdict)?.keys.checksum));
  const isUnreached = checksums.size === 1 && last.every((verdict) => revisionOn(copyIn(verdict)) === 0);
  return isUnreached && targets.some((verdict) => copyIn(verdict) && !checksums.has(copyIn(verdict)?.keys.checksum))
    ? last
    : [];
}

/**
 * The stable fingerprint is unknown if the revision's Secret was lost together with the key or the CR's uid, or before an
 * upgrade. The copies then tell whether the source has its content again.
 */
export function withStableRecognised(
  rollout: Rollout,
  plan: Plan,
  inputs: Pick<Inputs, 'intent' | 'view' | 'payload'>,
): Rollout {
  const { stableRevision, stableFingerprint, fingerprint } = rollout;
  if (stableRevision === undefined || stableFingerprint !== undefined) return rollout;
  const isBack = copiesOnStable(stableRevision, plan, inputs).some((verdict) => hasContent(verdict, inputs));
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
