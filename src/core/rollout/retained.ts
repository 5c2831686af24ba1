// When the Secret of retained certificates is written.
import type { Intent } from '../../shared/api/intent.ts';
import { retainsCertificates } from '../../shared/api/sources.ts';
import { NEVER } from '../../shared/time.ts';
import { afterCompletion, holdsKnown, type Known, nextExpiry } from '../compose/retention.ts';
import { Document } from '../content/document.ts';
import type { Observed } from '../observed.ts';
import type { SourceContent } from '../plan/source.ts';
import { knownCertificates } from './content.ts';
import type { Rollout } from './state.ts';

export interface Retention {
  rollout: Rollout;
  /** What the Secret should hold instead. Without any certificate it is deleted. */
  toStore?: readonly Known[] | undefined;
  /** When the first certificate's time is up. */
  wakeAt: number;
}

/** The state remembers a Secret that the spec no longer asks for, so that it is deleted and cannot be found again later. */
export function mayHaveRetained(intent: Intent, rollout: Rollout | undefined): boolean {
  return retainsCertificates(intent) || rollout?.storesCertificates === true;
}

export function retentionOf(
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  content: SourceContent,
  now: number,
): Retention {
  const { retained } = observed.sources;
  const known = retained && knownCertificates(intent, observed, now);
  if (!known) return { rollout, wakeAt: NEVER };
  const { revoked } = observed.steering;
  const completed = rollout.stage.name === 'Complete' && content.payload && content.composition;
  const wanted = completed
    ? afterCompletion(completed, known, intent, now).map((each) => ({ ...each, revoked }))
    : known;
  const isStored =
    retained instanceof Document ? wanted.length > 0 && holdsKnown(retained, wanted) : wanted.length === 0;
  return {
    rollout: { ...rollout, storesCertificates: retained instanceof Document || wanted.length > 0 },
    toStore: isStored ? undefined : wanted,
    wakeAt: nextExpiry(wanted, intent),
  };
}
