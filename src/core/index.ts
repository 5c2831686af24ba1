// What the core offers. The core is pure, and the rest of the program imports it only through this file.
export { type Delivery, hasActions, touchesTargets } from './actions.ts';
export { type AuthorInputs, judgeAuthor, judgeWithoutAuthor, type Question } from './author-rights.ts';
export { asPem } from './compose/bundle.ts';
export { certificatesInCopy, type Expiry, READ_EXPIRY } from './compose/expiry.ts';
export { certificatesIn } from './compose/parse-certificates.ts';
export {
  encodeRetentionSecret,
  retentionAddress,
  type StoredCertificate,
  storedCertificatesIn,
} from './compose/retention-secret.ts';
export {
  BYTES_PER_KEY,
  bytesOf,
  type Content,
  contentOf,
  type Digests,
  type Hashed,
  hashed,
  only,
} from './content/content.ts';
export { decodeDisplaced, displacedTo, encodeDisplaced } from './content/displaced.ts';
export { Document } from './content/document.ts';
export { lastAppliedContent } from './content/last-applied.ts';
export { Payload } from './content/payload.ts';
export { objectHash } from './content/provenance.ts';
export {
  decodeRevision,
  encodeRevision,
  holdsRevision,
  layoutOn,
  type Revision,
  revisionAddress,
  revisionIn,
} from './content/revision.ts';
export { RevisionKey } from './content/revision-key.ts';
export { type Decision, decide, servedContent, workloadsToRead } from './decide.ts';
export { type Declaration, declare } from './declaration.ts';
export { CONTESTED, FAILURE_KEY, type Failure, type Failures, isDue } from './failures.ts';
export {
  type Consumer,
  Inventory,
  isWorkload,
  namespaceOf as namespaceOfWorkload,
  restartAskedBy,
  type Workload,
} from './gate/consumers.ts';
export { mayRestartIn, usesChange } from './gate/inputs.ts';
export { RELIST_MS } from './gate/judge.ts';
export { type MetricQuery, metricKey, type Sample } from './gate/metrics.ts';
export { isRestartFor } from './gate/restart-annotation.ts';
export { kindsToReview, withoutRight } from './gate/restart-rights.ts';
export { isPendingFor, needingRestart, type Restart } from './gate/restarts.ts';
export type { Trial } from './gate/state.ts';
export { secretsReadForPod, type Use, usesOf } from './gate/usage.ts';
export { CORE_JOBS } from './jobs.ts';
export type { MetadataUpdate } from './metadata-updates.ts';
export { NO_WORKLOADS, type Observed, type ObservedSources, type ObservedWorkloads, type Reading } from './observed.ts';
export { admissionMarkers, withAdmissionNoted } from './plan/admission.ts';
export { PlanCache } from './plan/cache.ts';
export { changeMarker, changeTimeOf } from './plan/change-times.ts';
export { ownerNamedBy } from './plan/claim.ts';
export { leftKeysMarker, leftKeysOn } from './plan/key-writers.ts';
export { keyMarkersIn, ObservedKeys } from './plan/keys.ts';
export {
  copiesWithoutConsent,
  isAskedFor,
  planCleanUp,
  planRelease,
  planStrays,
  planWithdrawals,
} from './plan/leftover.ts';
export {
  abridged,
  isDuplicate,
  marked,
  released,
  unmarked,
  withAnnotations,
  withoutAnnotations,
} from './plan/marks.ts';
export {
  isPresent,
  type Observation,
  type ObservedObject,
  observeObject,
  revisionOn,
} from './plan/observed.ts';
export { outcomeOf } from './plan/outcome.ts';
export { chargedTo, findTargets, MEMORY_REMEDY, placesToRead, plan, prepareToPlan } from './plan/plan.ts';
export { waveName, waveOf } from './plan/progress.ts';
export { canRestore, type Displaced, exchangeFor, freedKeys, handedBack } from './plan/restoration.ts';
export { isSelected, MOST_SOURCE_MIB, type SourceContent, unknownContent } from './plan/source.ts';
export {
  type Cause,
  type Change,
  changedKeys,
  type Explanation,
  isNewCopy,
  isRemoval,
  isUnread,
  isWrite,
  type Leftover,
  type Place,
  type Plan,
  placeOf,
  type Removal,
  stalls,
  type Verdict,
  type Write,
} from './plan/verdict.ts';
export type { AuthorRights, ClusterView, PlanInputs } from './plan/view.ts';
export type { WorkloadReads } from './reads.ts';
export {
  IGNORE,
  MATCH,
  MOST_OBJECTS,
  namedReload,
  objectId,
  parseObjectId,
  type ReloadSettings,
  reloadSettingsOf,
  settingsOfMalformed,
} from './reload/annotations.ts';
export {
  type Comparison,
  candidatesOf,
  compareWithSeen,
  type Followed,
  type Follower,
  nextToRestart,
  restartDueAt,
} from './reload/changed-objects.ts';
export { holdsSlot, judgeRestart, reloadAnnotation, restartAfterLook, restartToProve } from './reload/trial.ts';
export { glanceAt, readReplication } from './replicators/annotations.ts';
export {
  type Annotated,
  AnnotationReader,
  authorizationIn,
  EXACT_LABELS,
} from './replicators/generate.ts';
export { originsFor, originsOn } from './replicators/left-behind.ts';
export { replicaOf } from './replicators/replica.ts';
export {
  includesNamespace,
  type NamePattern,
  type NamespaceSet,
  type Replication,
} from './replicators/replication.ts';
export { parseSelector } from './replicators/selectors.ts';
export { isOrWasCopy, requestsFor, requestsOn } from './replicators/stubs.ts';
export { mayHaveRetained } from './revisions/retention.ts';
export { revokedAddress, withRevoked } from './revisions/revoked-contents.ts';
export type { Revisions } from './revisions/state.ts';
export { withFollowedRevocation } from './revisions/upstream.ts';
export {
  newlyRevoked,
  type ObservedContent,
  ownContent,
  revisionsToRead,
  sourcesToRead,
  wantedContent,
} from './revisions/wanted-content.ts';
export { needsStable } from './rollout/changes.ts';
export type { State } from './state.ts';
export { type ExpiryQuestion, expiryToRead } from './status/certificates.ts';
export { findingsOf } from './status/findings.ts';
export { isHaltedInCanary } from './status/halt.ts';
export { hasStoredReach, isDroppingTargets, showsNoLeftovers } from './status/leftovers.ts';
export {
  type Notice,
  noticeForWorkload,
  noticeOfChanges,
  noticeOfDelivery,
  noticeOfDisplacement,
  noticeOfNoRestore,
  noticeOfRestarts,
  noticeOfVanished,
  noticesBetween,
  noticesOfInterventions,
} from './status/notices.ts';
export type { Report } from './status/report.ts';
export { failedStatusOf, rolloutStatusOf, statusOf } from './status/status.ts';
export { readState, writeState } from './stored.ts';
export type { Wait } from './wait.ts';
