// Which writes call for restarts.

import type { Write } from '../../core/plan/verdict.ts';
import type { Intent } from '../../shared/api/intent.ts';
import { CHECKSUM } from '../../shared/api/markers.ts';
import type { Rollout } from '../../shared/api/status.ts';
import { needsConsent } from '../../shared/api/targets.ts';
import type { Policy } from '../../shared/settings.ts';
import { isUnderWay } from './standing.ts';

/** Consent to receive a copy does not cover restarts. */
export function mayRestartIn(intent: Intent, namespace: string, policy: Policy): boolean {
  return intent.strategy.restartWorkloads && policy.workloadRestarts && !needsConsent(intent, namespace, policy);
}

/** Whether workloads get a content that they have not had. A repair only gives back the one that they had. */
export function bringsNewContent({ observed, marks }: Write, revision: number, rollout: Rollout): boolean {
  if (observed) return observed.metadata.annotations?.[CHECKSUM] !== marks.annotations[CHECKSUM];
  return isUnderWay(rollout) && revision === rollout.revision;
}
