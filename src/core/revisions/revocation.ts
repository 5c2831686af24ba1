// After a leak. The revoked revisions are never served again, and the content that is current takes their place at once,
// as if its rollout were complete. Nothing that makes a rollout safe then keeps the leaked value in use.

import type { Intent } from '../../shared/api/intent.ts';
import { retainsCertificates } from '../../shared/api/sources.ts';
import type { Revocation } from '../../shared/api/status.ts';
import { finish } from '../../shared/api/steps.ts';
import { Document } from '../content/document.ts';
import { layoutOn } from '../content/revision.ts';
import { revisionOn } from '../plan/observed.ts';
import { copyIn } from '../plan/progress.ts';
import type { SourceContent } from '../plan/source.ts';
import type { Verdict } from '../plan/verdict.ts';
import { judgeContent, newlyRevoked, type ObservedContent, ownContent } from './sources.ts';
import { asStable, type Revisions } from './state.ts';

const MOST_FINGERPRINTS = 10;

function fingerprintOf(revision: number, state: Revisions, observed: ObservedContent): string | undefined {
  const stored = observed.revisions.get(revision);
  const checksum = stored instanceof Document ? layoutOn(stored.metadata)?.checksum : undefined;
  if (checksum) return observed.fingerprint(checksum);
  if (revision === state.previous?.revision) return state.previous.fingerprint;
  return revision === state.stableRevision ? state.stableFingerprint : undefined;
}

/** Whether the sources are those of the rollout's revision, and only the certificates that were retained have gone since. */
function differsOnlyByRetained(state: Revisions, intent: Intent, observed: ObservedContent, now: number): boolean {
  const before = { ...observed, steering: { ...observed.steering, revoked: state.revocation?.revision } };
  const { payload } = finish(ownContent(intent, before, now));
  return payload !== undefined && observed.fingerprint(payload.checksum) === state.fingerprint;
}

function replacedWith(state: Revisions, revision: number, fingerprint: string): Revisions {
  return asStable({ ...state, revision, fingerprint, latestRevision: Math.max(revision, state.latestRevision) });
}

/** What has become of the content of the rollout's revision, which is the one that the user meant to replace the leak. */
type Meant = 'still in the sources' | 'there but for retained certificates' | 'gone from the sources';

function whereIsMeant(
  state: Revisions,
  intent: Intent,
  observed: ObservedContent,
  fingerprint: string | undefined,
  now: number,
): Meant {
  if (fingerprint === state.fingerprint) return 'still in the sources';
  const isSame = retainsCertificates(intent) && differsOnlyByRetained(state, intent, observed, now);
  return isSame ? 'there but for retained certificates' : 'gone from the sources';
}

function revocationOf(
  revision: number,
  state: Revisions,
  intent: Intent,
  observed: ObservedContent,
  meant: Meant,
): Required<Omit<Revocation, 'replacedBy'>> {
  const { upTo: before = 0, fingerprints: known = [] } = state.revocation ?? {};
  const fingerprints = [...new Set([...known, fingerprintOf(revision, state, observed) ?? []].flat())].slice(
    -MOST_FINGERPRINTS,
  );
  // Any revision so far may hold a certificate that was only retained.
  const withRetained = meant === 'still in the sources' ? state.revision - 1 : state.latestRevision;
  return { revision, upTo: Math.max(before, retainsCertificates(intent) ? withRetained : revision), fingerprints };
}

/** Gives the same object unless there is a revocation to take in. */
export function withRevocation(
  state: Revisions,
  intent: Intent,
  observed: ObservedContent,
  { payload, found }: SourceContent,
  now: number,
): Revisions {
  const revoked = newlyRevoked(observed.steering, state);
  // While a source cannot be read, it is not known whether its content is still the one that the user meant.
  if (revoked === undefined || (!payload && found === undefined)) return state;
  const fingerprint = payload && observed.fingerprint(payload.checksum);
  const meant = whereIsMeant(state, intent, observed, fingerprint, now);
  const revocation = revocationOf(revoked, state, intent, observed, meant);
  const { upTo, fingerprints } = revocation;
  const { revision, latestRevision, stableRevision = 0, history } = state;

  if (meant === 'gone from the sources') {
    // The newer content goes out like any other. Meanwhile the one that was meant is the stable one, if it is stored.
    const isStored = revision > upTo && history.some((stored) => stored.revision === revision);
    if (isStored && !fingerprints.includes(state.fingerprint))
      return { ...replacedWith(state, revision, state.fingerprint), revocation };
  } else if (
    fingerprint &&
    !fingerprints.includes(fingerprint) &&
    !judgeContent(intent, observed, payload, now).invalid
  ) {
    const replacedBy = meant === 'still in the sources' ? revision : latestRevision + 1;
    return { ...replacedWith(state, replacedBy, fingerprint), revocation: { ...revocation, replacedBy } };
  }
  // Nothing is fit to take its place.
  return {
    ...state,
    revocation,
    ...(stableRevision <= upTo && { stableRevision: undefined, stableFingerprint: undefined }),
  };
}

/** Whether this content is the one that passes `suspend`, holds and the gate. A later pin of its number is not. */
export function replacesRevoked(state: Revisions | undefined, fingerprint: string | undefined): boolean {
  if (!state || state.fingerprint !== fingerprint) return false;
  return state.revocation?.replacedBy === state.revision && state.stableRevision === state.revision;
}

export function hasRevokedRevision(verdict: Verdict, { revocation }: Revisions): boolean {
  const written = revisionOn(copyIn(verdict));
  return written > 0 && written <= (revocation?.upTo ?? 0);
}
