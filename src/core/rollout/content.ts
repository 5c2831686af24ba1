// Which content a CR serves: its sources', or a stored revision's.

import { DATA_KINDS, parseKey } from '../../shared/api/address.ts';
import type { Steering } from '../../shared/api/approval.ts';
import { mayRead, needsConsent } from '../../shared/api/consent.ts';
import { holdsRevisionsBack, type Intent } from '../../shared/api/intent.ts';
import { finish, type Steps } from '../../shared/api/steps.ts';
import { isAllowed } from '../../shared/api/targets.ts';
import type { Policy } from '../../shared/settings.ts';
import { type Known, knownIn, stillKnown } from '../compose/retention.ts';
import { Document } from '../content/document.ts';
import type { Payload } from '../content/payload.ts';
import { droppedSources, objectHash } from '../content/provenance.ts';
import { decodeRevision, layoutOn, type Revision } from '../content/revision.ts';
import { FAILURE_KEY } from '../failures.ts';
import type { Observed, ObservedSources } from '../observed.ts';
import { assessSources, type SourceContent, unknownContent } from '../plan/source.ts';
import { type Explanation, type Place, placeOf } from '../plan/verdict.ts';
import { isUnproven, type Rollout } from './state.ts';

export type ObservedContent = Pick<
  Observed,
  'view' | 'sources' | 'revisions' | 'steering' | 'failures' | 'fingerprint'
>;

/** The revision that the annotation revokes, unless the state has taken that in. The webhook admits no other number. */
export function newlyRevoked({ revoked }: Steering, { revision, revocation }: Rollout): number | undefined {
  return revoked !== undefined && revoked < revision && revoked > (revocation?.revision ?? -1) ? revoked : undefined;
}

/** The stored revisions that a decision may need. */
export function revisionsToRead(intent: Intent, rollout: Rollout | undefined, steering: Steering): number[] {
  if (intent.historyLimit === 0) return [];
  const mayNeedStable = holdsRevisionsBack(intent) || intent.strategy.settleSeconds > 0;
  const revisions = [
    rollout?.revision,
    mayNeedStable ? rollout?.stableRevision : undefined,
    intent.pinnedRevision,
    rollout && newlyRevoked(steering, rollout),
  ];
  return [...new Set(revisions.flatMap((revision) => revision || []))];
}

/** The objects that a decision needs, once the selectors have been listed and the retained certificates read. */
export function sourcesToRead(
  intent: Intent,
  { matches, retained }: Omit<ObservedSources, 'documents'>,
  policy: Policy,
  now: number,
): Place[] {
  const places = intent.sources.flatMap(({ as, kind, namespace, name }) =>
    (name === undefined ? (matches.get(as) ?? []) : [name]).map((each) => placeOf(kind, { namespace, name: each })),
  );
  for (const { object } of retained instanceof Document ? stillKnown(knownIn(retained), intent, now) : []) {
    const origin = parseKey(object);
    const kind = DATA_KINDS.find((each) => each === origin?.kind);
    if (origin && kind && needsConsent(intent, origin.namespace, policy)) places.push(placeOf(kind, origin));
  }
  return [...new Map(places.map((place) => [place.key, place])).values()].filter(({ namespace }) =>
    isAllowed(namespace, policy),
  );
}

/**
 * Whether each object that it came from still agrees, where the CR needs that. One that is gone cannot, unless it gave only
 * certificates and those are retained: deleting the old CA is how a rotation begins, and that must leave a way back.
 */
function hasConsent({ provenance }: Revision, intent: Intent, { sources, view: { policy } }: ObservedContent): boolean {
  const inQuestion = provenance.sources.filter(({ id }) => needsConsent(intent, id.split('/')[1] ?? '', policy));
  if (inQuestion.length === 0) return true;
  const agreeing = [...sources.documents].filter(
    ([, reading]) =>
      reading instanceof Document && mayRead(intent, reading.metadata.namespace ?? '', reading.sharing, policy),
  );
  const hashes = new Set(agreeing.map(([key]) => objectHash(key)));
  const retained = sources.retained instanceof Document ? knownIn(sources.retained) : [];
  const gone = new Set(
    retained.flatMap(({ object }) => (sources.documents.get(object) === 'missing' ? objectHash(object) : [])),
  );
  return inQuestion.every(({ objects, certificatesOnly }) =>
    objects.every((object) => hashes.has(object) || (certificatesOnly && gone.has(object))),
  );
}

/** Whether the revision may be given to some copy. Whether the spec still has its sources is a further question. */
export function fitsSpec(revision: Revision, intent: Intent, observed: ObservedContent): boolean {
  const { kind, expose } = intent.output;
  const isSameKind = (revision.payload.type === undefined) === (kind === 'ConfigMap');
  return isSameKind && (expose || !revision.provenance.exposes) && hasConsent(revision, intent, observed);
}

/** A stored revision as it may be served today. */
export function storedRevision(
  number: number,
  intent: Intent,
  observed: ObservedContent,
): Revision | 'missing' | 'other-source' | 'unread' | 'hidden' {
  const reading = observed.revisions.get(number) ?? 'unread';
  if (!(reading instanceof Document)) return reading;
  const revision = decodeRevision(reading, intent);
  if (!revision) return 'missing';
  return droppedSources(revision.provenance, intent).length === 0 && fitsSpec(revision, intent, observed)
    ? revision
    : 'other-source';
}

export function revisionUnreadable(revision: number, { failures }: ObservedContent): Explanation {
  const cause = failures.get(FAILURE_KEY.readRevision(revision))?.message ?? 'it has not been read';
  return { reason: 'RevisionUnreadable', message: `cannot read the stored revision ${revision}: ${cause}` };
}

/** The retained certificates, or undefined while it cannot be told which there are. */
export function knownCertificates(
  intent: Intent,
  { sources, view, steering }: ObservedContent,
  now: number,
): Known[] | undefined {
  const { retained, documents } = sources;
  if (retained === 'unread') return undefined;
  const stored = retained instanceof Document ? stillKnown(knownIn(retained), intent, now) : [];
  const known = stored.filter(({ revoked = -1 }) => revoked >= (steering.revoked ?? -1));
  const agrees = ({ object }: Known): boolean | undefined => {
    const namespace = parseKey(object)?.namespace ?? '';
    const reading = needsConsent(intent, namespace, view.policy) ? (documents.get(object) ?? 'unread') : 'missing';
    // Deleting the old CA is how a rotation begins, and no withdrawal.
    return reading === 'unread'
      ? undefined
      : reading === 'missing' || mayRead(intent, namespace, reading.sharing, view.policy);
  };
  return known.some((each) => agrees(each) === undefined) ? undefined : known.filter(agrees);
}

/** What the sources give. */
export function* ownContent(intent: Intent, observed: ObservedContent, now: number): Steps<SourceContent> {
  const known = knownCertificates(intent, observed, now);
  const content = yield* assessSources(intent, observed, known ?? []);
  if (known || !content.payload) return content;
  const cause =
    observed.failures.get(FAILURE_KEY.readRetained)?.message ?? 'an object that they came from cannot be read';
  return unknownContent({ reason: 'RevisionUnreadable', message: `cannot read the retained certificates: ${cause}` });
}

/** Serves a stored revision instead. Where a source must consent, history is no way around its refusal. */
function storedContent(
  intent: Intent,
  own: SourceContent,
  stored: Revision | 'missing' | 'other-source',
  { view }: ObservedContent,
): SourceContent {
  if (own.found === undefined || (own.missing && needsConsent(intent, own.missing.namespace, view.policy))) return own;
  const { found, lookup, version, read, inherited } = own;
  if (typeof stored === 'object') return { found, lookup, version, read, inherited, ...stored };
  const why =
    stored === 'missing' ? 'is not stored' : 'came from another source, or from one that is not known to consent';
  const message = `revision ${intent.pinnedRevision} ${why}; pin one from status.rollout.history, or check the source and remove spec.pinnedRevision`;
  return { found, lookup, version, read, inherited, obstacle: { reason: 'RevisionMissing', message } };
}

function pinnedContent(
  pinned: number,
  own: SourceContent,
  intent: Intent,
  observed: ObservedContent,
  rollout?: Rollout,
): SourceContent {
  const stored = storedRevision(pinned, intent, observed);
  if (stored === 'unread' || stored === 'hidden') return unknownContent(revisionUnreadable(pinned, observed));
  // If its Secret is lost and the source has the same content, that is served, and stored again.
  const known =
    pinned === rollout?.revision
      ? rollout.fingerprint
      : pinned === rollout?.stableRevision && rollout.stableFingerprint;
  if (stored === 'missing' && own.payload && observed.fingerprint(own.payload.checksum) === known) return own;
  return storedContent(intent, own, stored, observed);
}

function whyRevoked(
  { payload }: SourceContent,
  { pinnedRevision }: Intent,
  observed: ObservedContent,
  rollout?: Rollout,
): string | undefined {
  const { upTo = 0, fingerprints = [] } = rollout?.revocation ?? {};
  if (pinnedRevision !== undefined && pinnedRevision <= upTo)
    return `revision ${pinnedRevision} has been revoked; pin a later one, or remove spec.pinnedRevision`;
  const isRevoked = payload && fingerprints.length > 0 && fingerprints.includes(observed.fingerprint(payload.checksum));
  return isRevoked
    ? 'the source has the content of a revision that was revoked, so no copy is changed; give it a new value'
    : undefined;
}

export function wantedContent(
  intent: Intent,
  observed: ObservedContent,
  rollout: Rollout | undefined,
  now: number,
): SourceContent {
  const content = askedContent(intent, observed, rollout, now);
  const message = whyRevoked(content, intent, observed, rollout);
  const { found, lookup, version, read, inherited } = content;
  return message === undefined
    ? content
    : { found, lookup, version, read, inherited, obstacle: { reason: 'Revoked', message } };
}

function askedContent(
  intent: Intent,
  observed: ObservedContent,
  rollout: Rollout | undefined,
  now: number,
): SourceContent {
  // With another key, only the stored revision can tell whether this is the content that has failed before.
  if (rollout && rollout.keyId !== keyIdOf(observed) && observed.revisions.get(rollout.revision) === 'unread')
    return unknownContent(revisionUnreadable(rollout.revision, observed));
  const own = finish(ownContent(intent, observed, now));
  if (intent.pinnedRevision !== undefined) return pinnedContent(intent.pinnedRevision, own, intent, observed, rollout);
  // A source that goes missing in the middle of a trial must not leave the canary without a verdict or a rollback.
  if (!rollout || !isUnproven(rollout, intent) || own.found !== false || own.removesCopies) return own;
  const stored = storedRevision(rollout.revision, intent, observed);
  const standIn = typeof stored === 'string' ? own : storedContent(intent, own, stored, observed);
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
