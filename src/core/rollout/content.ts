// Which content a CR serves: its source's, or a stored revision's.
import { describe, keyOf } from '../../shared/api/address.ts';
import { holdsRevisionsBack, type Intent } from '../../shared/api/intent.ts';
import { isAllowed } from '../../shared/api/targets.ts';
import { Document } from '../content/document.ts';
import type { Payload } from '../content/payload.ts';
import { decodeRevision, layoutOn } from '../content/revision.ts';
import { FAILURE_KEY } from '../failures.ts';
import type { Observed } from '../observed.ts';
import { assessSource, type SourceContent, sourceNotAllowed, storedContent, unknownContent } from '../plan/source.ts';
import type { Explanation } from '../plan/verdict.ts';
import { isUnproven, type Rollout } from './state.ts';

export type ObservedContent = Pick<Observed, 'view' | 'source' | 'revisions' | 'failures' | 'fingerprint'>;

/** The stored revisions that a decision may need. */
export function revisionsToRead(intent: Intent, rollout: Rollout | undefined): number[] {
  if (intent.historyLimit === 0) return [];
  const mayNeedStable = holdsRevisionsBack(intent) || intent.strategy.settleSeconds > 0;
  const revisions = [rollout?.revision, mayNeedStable ? rollout?.stableRevision : undefined, intent.pinnedRevision];
  return [...new Set(revisions.filter((revision) => revision !== undefined))];
}

/** A stored revision as it may be served today. */
export function storedRevision(
  revision: number,
  intent: Intent,
  { revisions }: ObservedContent,
): Payload | 'missing' | 'other-source' | 'unread' | 'hidden' {
  const reading = revisions.get(revision) ?? 'unread';
  return reading instanceof Document ? decodeRevision(reading, intent) : reading;
}

export function revisionUnreadable(revision: number, { failures }: ObservedContent): Explanation {
  const cause = failures.get(FAILURE_KEY.readRevision(revision))?.message ?? 'it has not been read';
  return { reason: 'RevisionUnreadable', message: `cannot read the stored revision ${revision}: ${cause}` };
}

function sourceContent(intent: Intent, { source, failures, view }: ObservedContent): SourceContent {
  if (!isAllowed(intent.source.namespace, view.policy)) return sourceNotAllowed(intent);
  if (source !== 'unread') return assessSource(intent, source === 'missing' ? undefined : source, view);
  const message = `cannot read ${describe(intent.source)}: ${failures.get(keyOf(intent.source))?.message}`;
  return unknownContent({ reason: 'SourceUnreadable', message });
}

function pinnedContent(pinned: number, intent: Intent, observed: ObservedContent, rollout?: Rollout): SourceContent {
  const own = sourceContent(intent, observed);
  const stored = storedRevision(pinned, intent, observed);
  if (stored === 'unread' || stored === 'hidden') return unknownContent(revisionUnreadable(pinned, observed));
  // If its Secret is lost and the source has the same content, that is served, and stored again.
  const known =
    pinned === rollout?.revision
      ? rollout.fingerprint
      : pinned === rollout?.stableRevision && rollout.stableFingerprint;
  if (stored === 'missing' && own.payload && observed.fingerprint(own.payload.checksum) === known) return own;
  return storedContent(intent, own, stored, observed.view.policy);
}

export function wantedContent(intent: Intent, observed: ObservedContent, rollout: Rollout | undefined): SourceContent {
  // With another key, only the stored revision can tell whether this is the content that has failed before.
  if (rollout && rollout.keyId !== keyIdOf(observed) && observed.revisions.get(rollout.revision) === 'unread')
    return unknownContent(revisionUnreadable(rollout.revision, observed));
  if (intent.pinnedRevision !== undefined) return pinnedContent(intent.pinnedRevision, intent, observed, rollout);

  const own = sourceContent(intent, observed);
  if (!rollout || !isUnproven(rollout, intent) || own.found !== false || own.removesCopies) return own;
  // A source that goes missing in the middle of a trial must not leave the canary without a verdict or a rollback.
  const stored = storedRevision(rollout.revision, intent, observed);
  const standIn = typeof stored === 'string' ? own : storedContent(intent, own, stored, observed.view.policy);
  return standIn.payload ? standIn : own;
}

export function keyIdOf(observed: ObservedContent): string {
  return observed.fingerprint('').slice(0, 8);
}

/** After the revision key is lost, the fingerprints are made again from the stored revisions. */
export function withCurrentKey(rollout: Rollout, observed: ObservedContent, payload: Payload | undefined): Rollout {
  const keyId = keyIdOf(observed);
  if (rollout.keyId === keyId || !payload) return rollout;
  const ofStored = (revision: number | undefined): string | undefined => {
    const reading = revision === undefined ? undefined : observed.revisions.get(revision);
    const checksum = reading instanceof Document ? layoutOn(reading.metadata)?.checksum : undefined;
    return checksum && observed.fingerprint(checksum);
  };
  const stillFits = rollout.fingerprint === observed.fingerprint(payload.checksum);
  const known = stillFits ? rollout.fingerprint : ofStored(rollout.revision);
  const stableFingerprint = rollout.stableRevision === rollout.revision ? known : ofStored(rollout.stableRevision);
  // A CR that is restored with its status has another uid, and so none of the revisions that this lists.
  const isRestored = rollout.keyId !== undefined && observed.revisions.get(rollout.revision) === 'missing';
  const history = rollout.history.filter(({ revision }) => !isRestored || revision === rollout.stableRevision);
  return { ...rollout, keyId, fingerprint: known ?? rollout.fingerprint, stableFingerprint, history };
}
