// Every reason of a condition or a target, in the status or on the command line. The API server's own, such as Forbidden, pass through too.

interface Traits {
  /** `good` is what users hope for, `passing` ends by itself or was asked for, and `fault` is anything else. */
  tone: 'good' | 'passing' | 'fault';
  /** The CR cannot go on without a person, if this is what holds it. */
  stalls?: true;
  /** The state is no fault, but only a person can end it. */
  needsPerson?: true;
  /** A wait that gets an event when it begins. */
  isAnnounced?: true;
  /** A wait that can last for days, so that newer content does not queue behind it. */
  isLong?: true;
  /** A wait for the health gate's verdict, which is reported even when nothing is left to write. */
  isWatching?: true;
  /** A rollout that waits for this is not progressing, and has not ended either. */
  isStandstill?: true;
}

const GOOD: Traits = { tone: 'good' };
const PASSING: Traits = { tone: 'passing' };
const FAULT: Traits = { tone: 'fault' };
const STALL: Traits = { tone: 'fault', stalls: true };
const PAUSE: Traits = { tone: 'passing', isAnnounced: true, isLong: true };

export const REASONS = {
  Synced: GOOD,
  NoTargets: GOOD,
  Healthy: GOOD,
  Idle: GOOD,
  SourceFound: GOOD,

  PendingRollout: PASSING,
  PendingRemoval: PASSING,
  NewerContentWaits: PASSING,
  Settling: PASSING,
  Baking: PASSING,
  AwaitingWorkloads: { ...PASSING, isWatching: true },
  AwaitingMetrics: { ...PASSING, isWatching: true },
  AwaitingTargets: { ...PASSING, needsPerson: true, isLong: true, isStandstill: true },
  AwaitingApproval: { ...PAUSE, needsPerson: true },
  PausedBetweenWaves: PAUSE,
  OutsideWindow: PAUSE,
  Suspended: { ...PAUSE, isStandstill: true },
  Held: PASSING,
  Released: PASSING,
  ConflictPolicySkip: PASSING,
  SourceNotServed: { ...PASSING, needsPerson: true },
  NotObserved: { ...PASSING, needsPerson: true },
  Unknown: { ...PASSING, needsPerson: true },

  InvalidSpec: STALL,
  InvalidAnnotation: STALL,
  AnnotationRefused: STALL,
  InvalidContent: STALL,
  TooCostly: STALL,
  MetricUnknown: STALL,
  RevisionMissing: STALL,
  Revoked: STALL,
  UpstreamLoop: STALL,
  NoEvidence: STALL,
  HealthGateFailed: STALL,
  RollingBack: STALL,
  RolledBack: STALL,
  Halted: STALL,

  AnnotationIgnored: FAULT,
  RestartFailed: FAULT,
  RestartHalted: FAULT,
  PushRefused: FAULT,
  LeftBehind: FAULT,
  SourceNotFound: FAULT,
  SourceUnreadable: FAULT,
  UpstreamUnreachable: FAULT,
  RevokedUpstream: FAULT,
  NoLongerPublished: FAULT,
  SourceIsCopy: FAULT,
  UnsupportedSource: FAULT,
  KeyCollision: FAULT,
  KeyNotFound: FAULT,
  OutputTooLarge: FAULT,
  SourcesTooLarge: FAULT,
  NotARegistrySecret: FAULT,
  SyncFailed: FAULT,
  TooManyTargets: FAULT,
  TargetQuotaExceeded: FAULT,
  MemoryQuotaExceeded: FAULT,
  Deleting: FAULT,
  OwnedByOther: FAULT,
  TargetIsSource: FAULT,
  TargetImmutable: FAULT,
  TargetTooLarge: FAULT,
  TargetMissing: FAULT,
  CopyQuotaExceeded: FAULT,
  CopyTerminating: FAULT,
  CopyInUse: FAULT,
  AlteredByAdmission: FAULT,
  Contested: FAULT,
  MarkersNotUpdated: FAULT,
  NamespaceNotFound: FAULT,
  NamespaceTerminating: FAULT,
  NamespaceNotAllowed: FAULT,
  NamespaceIsOutbox: FAULT,
  NotAnOutbox: FAULT,
  ConsentMissing: FAULT,
  AuthorNotAllowed: FAULT,
  RequestFailed: FAULT,
  RestartNeeded: FAULT,
  RestartNotAllowed: FAULT,
  PodStuck: FAULT,
  WorkloadRightsMissing: FAULT,
  WorkloadUnreachable: FAULT,
  RevisionNotStored: FAULT,
  RevisionNotPruned: FAULT,
  RevisionUnreadable: FAULT,
} satisfies Record<string, Traits>;

/** A reason that the API server gave, or that was read from a status. */
type ForeignReason = string & { readonly isForeign: true };

export type Reason = keyof typeof REASONS | ForeignReason;

export function asReason(text: string): Reason {
  return text as Reason;
}

export function traitsOf(reason: string | undefined): Traits {
  return reason !== undefined && Object.hasOwn(REASONS, reason) ? REASONS[reason as keyof typeof REASONS] : FAULT;
}
