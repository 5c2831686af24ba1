// After a leak. The revoked revisions are never served again, and the content that is current takes their place at once,
// as if its rollout were complete. Nothing that makes a rollout safe then keeps the leaked value in use.

import type { Intent } from '../../shared/api/intent.ts';
import { retainsCertificates } from '../../shared/api/sources.ts';
import type { Revocation } from '../../shared/api/status.ts';
import { finish } from '../../shared/api/steps.ts';
import { Document } from '../content/document.ts';
import { layoutOn } from '../content/revision.ts';
import type { Observed } from '../observed.ts';
import { revisionOn } from '../plan/observed.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Verdict } from '../plan/verdict.ts';
import { judgeContent } from './blockers.ts';
import { newlyRevoked, ownContent } from './content.ts';
import { copyIn } from './inputs.ts';
import type { Rollout } from './state.ts';

const MOST_FINGERPRINTS = 10;

function fingerprintOf(revision: number, rollout: Rollout, observed: Observed): string | undefined {
  const stored = observed.revisions.get(revision);
  const checksum = stored instanceof Document ? layoutOn(stored.metadata)?.checksum : undefined;
  if (checksum) return observed.fingerprint(checksum);
  if (revision === rollout.previous?.revision) return rollout.previous.fingerprint;
  return revision === rollout.stableRevision ? rollout.stableFingerprint : undefined;
}

/** Whether the sources are those of the rollout's revision, and only the certificates that were retained have gone since. */
function differsOnlyByRetained(rollout: Rollout, intent: Intent, observed: Observed, now: number): boolean {
  const before = { ...observed, steering: { ...observed.steering, revoked: rollout.revocation?.revision } };
  const { payload } = finish(ownContent(intent, before, now));
  return payload !== undefined && observed.fingerprint(payload.checksum) === rollout.fingerprint;
}

function asComplete(rollout: Rollout, revision: number, fingerprint: string, now: number): Rollout {
  return {
    ...rollout,
    stage: { name: 'Complete' },
    attempt: rollout.attempt + 1,
    startedAt: now,
    revision,
    fingerprint,
    latestRevision: Math.max(revision, rollout.latestRevision),
    stableRevision: revision,
    stableFingerprint: fingerprint,
    history: rollout.history.map((stored) => (stored.revision === revision ? { ...stored, completed: true } : stored)),
    wave: undefined,
    intervalFrom: undefined,
    pauseFrom: undefined,
    lastDelivered: undefined,
    watched: [],
    tolerated: [],
    hasPassed: false,
    ranUngated: false,
  };
}

/** What has become of the content of the rollout's revision, which is the one that the user meant to replace the leak. */
type Meant = 'still in the sources' | 'there but for retained certificates' | 'gone from the sources';

function whereIsMeant(
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  fingerprint: string | undefined,
  now: number,
): Meant {
  if (fingerprint === rollout.fingerprint) return 'still in the sources';
  const isSame = retainsCertificates(intent) && differsOnlyByRetained(rollout, intent, observed, now);
  return isSame ? 'there but for retained certificates' : 'gone from the sources';
}

function revocationOf(
  revision: number,
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  meant: Meant,
): Required<Omit<Revocation, 'replacedBy'>> {
  const { upTo: before = 0, fingerprints: known = [] } = rollout.revocation ?? {};
  const fingerprints = [...new Set([...known, fingerprintOf(revision, rollout, observed) ?? []].flat())].slice(
    -MOST_FINGERPRINTS,
  );
  // Any revision so far may hold a certificate that was only retained.
  const withRetained = meant === 'still in the sources' ? rollout.revision - 1 : rollout.latestRevision;
  return { revision, upTo: Math.max(before, retainsCertificates(intent) ? withRetained : revision), fingerprints };
}

/** Gives the same object unless there is a revocation to take in. */
export function withRevocation(
  rollout: Rollout,
  intent: Intent,
  observed: Observed,
  { payload, found }: SourceContent,
  now: number,
): Rollout {
  const revoked = newlyRevoked(observed.steering, rollout);
  // While a source cannot be read, it is not known whether its content is still the one that the user meant.
  if (revoked === undefined || (!payload && found === undefined)) return rollout;
  const fingerprint = payload && observed.fingerprint(payload.checksum);
  const meant = whereIsMeant(rollout, intent, observed, fingerprint, now);
  const revocation = revocationOf(revoked, rollout, intent, observed, meant);
  const { upTo, fingerprints } = revocation;
  const { revision, latestRevision, stableRevision = 0, history } = rollout;

  if (meant === 'gone from the sources') {
    // The newer content goes out like any other. Meanwhile the one that was meant is the stable one, if it is stored.
    const isStored = revision > upTo && history.some((stored) => stored.revision === revision);
    if (isStored && !fingerprints.includes(rollout.fingerprint))
      return { ...asComplete(rollout, revision, rollout.fingerprint, now), revocation };
  } else if (
    fingerprint &&
    !fingerprints.includes(fingerprint) &&
    !judgeContent(intent, observed, payload, now).invalid
  ) {
    const replacedBy = meant === 'still in the sources' ? revision : latestRevision + 1;
    return { ...asComplete(rollout, replacedBy, fingerprint, now), revocation: { ...revocation, replacedBy } };
  }
  // Nothing is fit to take its place.
  return {
    ...rollout,
    revocation,
    ...(stableRevision <= upTo && { stableRevision: undefined, stableFingerprint: undefined }),
  };
}

/** Whether this content is the one that passes `suspend` and holds. */
export function replacesRevoked(rollout: Rollout | undefined, fingerprint: string | undefined): boolean {
  return (
    rollout !== undefined && rollout.revocation?.replacedBy === rollout.revision && rollout.fingerprint === fingerprint
  );
}

export function hasRevokedRevision(verdict: Verdict, { revocation }: Rollout): boolean {
  const written = revisionOn(copyIn(verdict));
  return written > 0 && written <= (revocation?.upTo ?? 0);
}
