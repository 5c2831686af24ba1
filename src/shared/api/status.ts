import Type, { type Static, type TInteger, type TString } from 'typebox';
import { oneOf } from './schema.ts';

const words = (description: string): TString => Type.String({ description });
const time = (description: string): TString => Type.String({ description, format: 'date-time' });
const whole = (description: string): TInteger => Type.Integer({ description });

const Condition = Type.Object({
  type: words('Ready, Progressing, Degraded or SourceFound; and Stalled, while it is true.'),
  status: oneOf(['True', 'False', 'Unknown'], 'Whether the condition holds.'),
  reason: words('Why, in one word.'),
  message: words('Why, in a sentence.'),
  lastTransitionTime: time('When the status of this condition last changed.'),
  observedGeneration: Type.Optional(whole('The generation of the spec that this condition describes.')),
});
export type Condition = Static<typeof Condition>;

const OutOfSync = Type.Object({
  namespace: words("The copy's namespace."),
  name: Type.Optional(words("The copy's name.")),
  reason: words('Why it is out of sync, in one word.'),
  message: words('Why, and what to do.'),
});
export type OutOfSync = Static<typeof OutOfSync>;

const SyncedTarget = Type.Object({
  namespace: words("The copy's namespace."),
  name: words("The copy's name."),
  synced: Type.Boolean({ description: 'Whether the copy has the wanted content.' }),
  error: Type.Optional(words('Why not.')),
});
export type SyncedTarget = Static<typeof SyncedTarget>;

const SourceStatus = Type.Object({
  as: words('Its alias.'),
  kind: words('Secret or ConfigMap.'),
  namespace: words('Its namespace.'),
  name: words('Its name.'),
  resourceVersion: words('The version that this status describes.'),
});
export type SourceStatus = Static<typeof SourceStatus>;

const RestartStatus = Type.Object({
  workload: words('Kind/namespace/name.'),
  copy: words('The name of the copy that it uses.'),
  revision: whole('The revision that it is restarted for, or 0.'),
  gated: Type.Boolean({ description: 'Whether its health decides the rollout.' }),
  awaitsCopy: Type.Optional(Type.Boolean({ description: 'Set until the copy is known to have that revision.' })),
  restartTime: Type.Optional(time('When it was restarted. Unset while that is still to do.')),
  uid: Type.Optional(words("The workload's uid.")),
  attempt: Type.Optional(whole('The attempt that it is judged in.')),
  provesNothing: Type.Optional(Type.Boolean({ description: 'Set if it was not restarted for this content.' })),
  formerMark: Type.Optional(words('Identifies the restart that it had before ours.')),
  availableReplicas: Type.Optional(whole('How many it had when it was rolled out. Unset before then.')),
  unhealthySince: Type.Optional(time('Since when it has had too few, after it was rolled out.')),
  reloads: Type.Optional(
    Type.Boolean({ description: 'Set if it is not restarted, and reads the copy from a volume.' }),
  ),
  bakeFrom: Type.Optional(time('When its bake time began, until that is over.')),
  noDataSince: Type.Optional(time('Since when a metric has had no value, during its bake time.')),
});
export type RestartStatus = Static<typeof RestartStatus>;

const StoredRevision = Type.Object({
  revision: whole('Its number.'),
  time: time('When it was stored.'),
  completed: Type.Optional(Type.Boolean({ description: 'Whether a rollout of it has completed.' })),
  source: Type.Optional(words('Kind/namespace/name of the source that it came from, the only one it is served for.')),
});
export type StoredRevision = Static<typeof StoredRevision>;

const FailedWorkload = Type.Object({
  workload: words('Kind/namespace/name of the first that failed in its namespace.'),
  metric: Type.Optional(words('The metric that failed, if it was one.')),
});
export type FailedWorkload = Static<typeof FailedWorkload>;

const RestartNeeded = Type.Object({
  workload: words('Kind/namespace/name.'),
  template: words('Identifies the pod template that it had when its copy changed.'),
});
export type RestartNeeded = Static<typeof RestartNeeded>;

const Revocation = Type.Object(
  {
    revision: whole('What the annotation propagator.platform.dev/revoked says.'),
    upTo: whole('No revision up to this one is served. It is higher if later ones held retained certificates.'),
    replacedBy: Type.Optional(
      whole('The revision that goes to every target at once. Unset if the content was unfit, or has changed since.'),
    ),
    fingerprints: Type.Optional(Type.Array(words('Keyed.'), { description: 'Identify contents that are not served.' })),
  },
  { description: 'The latest revocation.' },
);
export type Revocation = Static<typeof Revocation>;

const PreviousRevision = Type.Object(
  {
    revision: whole('Its number.'),
    fingerprint: words('Identifies its content.'),
    time: time('When its latest rollout began.'),
  },
  { description: 'The revision before this one, which is the one that a revocation usually names.' },
);
export type PreviousRevision = Static<typeof PreviousRevision>;

const PHASES = ['Progressing', 'Paused', 'Complete', 'Halted', 'RolledBack'] as const;

const STEPS = ['Starting', 'Waiting', 'Applying', 'Verifying'] as const;

const RolloutStatus = Type.Object(
  {
    phase: oneOf(
      PHASES,
      'Paused means that it waits for what the Progressing condition names. Halted and RolledBack follow a failed health gate.',
    ),
    revision: whole('The revision of the latest rollout. Each change of the wanted content takes the next number.'),
    stableRevision: Type.Optional(whole('The last revision whose rollout completed.')),
    wave: Type.Optional(words('The wave of the latest batch.')),
    lastBatchTime: Type.Optional(time('When the latest batch was written.')),
    nextBatchTime: Type.Optional(time('When the present wait ends, if time alone ends it.')),
    awaitedWave: Type.Optional(words('The wave that waits for an approval.')),
    newerContentWaits: Type.Optional(
      Type.Boolean({ description: 'Set while newer content waits for this revision to end.' }),
    ),
    failedWorkload: Type.Optional(words('Kind/namespace/name of the workload that failed the health gate.')),
    failure: Type.Optional(words('How it failed.')),
    revocation: Type.Optional(Revocation),
    tolerated: Type.Optional(
      Type.Array(FailedWorkload, { description: 'The failures that maxFailedNamespaces has let the rollout go past.' }),
    ),
    restartNeeded: Type.Optional(
      Type.Array(RestartNeeded, {
        description: 'Up to 20 workloads that see a changed value only after a restart by hand.',
      }),
    ),
    history: Type.Optional(
      Type.Array(StoredRevision, { description: 'The stored revisions, which pinnedRevision can name.' }),
    ),
    restarts: Type.Optional(
      Type.Array(RestartStatus, {
        description: 'The workloads that the health gate watches, and those that an earlier attempt left unproven.',
      }),
    ),
    progress: Type.Object(
      {
        previous: Type.Optional(PreviousRevision),
        latestRevision: whole('The highest revision number given out.'),
        fingerprint: words("Identifies the revision's content. It is keyed, so it tells nothing about the content."),
        reach: words('Identifies the targets that the spec asks for, since a change of them starts a rollout.'),
        strategy: words('Identifies the strategy, since a failed revision is tried again when that changes.'),
        startTime: time('When the rollout began.'),
        paceFrom: Type.Optional(time('When the wait for the next batch began.')),
        pauseFrom: Type.Optional(time('When the pause after the wave began, if the wave is over.')),
        rollback: Type.Optional(
          Type.Boolean({ description: 'Whether a failed gate returns the copies to the stable revision.' }),
        ),
        frontier: Type.Optional(words('How far first deliveries have come, while some are still to make.')),
        step: Type.Optional(oneOf(STEPS, 'What a rollout under way is doing.')),
        attempt: Type.Optional(whole('Counts the rollouts, those that try a failed revision again included.')),
        hasPassed: Type.Optional(
          Type.Boolean({ description: 'Whether a workload that is no longer listed has passed in this attempt.' }),
        ),
        ranUngated: Type.Optional(Type.Boolean({ description: 'Whether it has restarted workloads without a gate.' })),
        isDropping: Type.Optional(
          Type.Boolean({ description: 'Whether copies are left that a change of the spec has dropped.' }),
        ),
        deliveredBefore: Type.Optional(whole('While a batch of retries is written: how many copies had the content.')),
        stableFingerprint: Type.Optional(words("Identifies the stable revision's content.")),
        settleFrom: Type.Optional(time('While the content is settling: when it first changed.')),
        changeTime: Type.Optional(time('While the content is settling: when it last changed.')),
        approvedWaves: Type.Optional(
          Type.Array(Type.String(), { description: 'The waves for which this revision has been approved.' }),
        ),
        storesCertificates: Type.Optional(
          Type.Boolean({ description: 'Whether there may be a Secret of retained certificates.' }),
        ),
        keyId: Type.Optional(words('Identifies the key that the fingerprints were made with.')),
      },
      { description: 'What the syncer needs to resume after a restart.' },
    ),
  },
  { description: 'The latest rollout.' },
);
export type RolloutStatus = Static<typeof RolloutStatus>;
export type Phase = RolloutStatus['phase'];

export const Status = Type.Object(
  {
    observedGeneration: Type.Optional(
      whole('The generation of the spec that this status describes; -1 until the syncer has seen it.'),
    ),
    source: Type.Optional(words('Kind/namespace/name of the source, or the aliases of several.')),
    observedSourceVersion: Type.Optional(
      words('The resourceVersion of the source that this status describes; of several, the highest.'),
    ),
    sources: Type.Optional(
      Type.Array(SourceStatus, { description: 'The objects that were read, for a CR that builds its copies.' }),
    ),
    secretType: Type.Optional(words("The copies' type, for a CR with imagePullSecret.")),
    targetCount: Type.Optional(whole('How many copies there should be.')),
    syncedCount: Type.Optional(whole('How many of them have the wanted content.')),
    heldCount: Type.Optional(whole('How many copies have a hold.')),
    outOfSyncCount: Type.Optional(whole('How many do not, and any former copies that could not be cleaned up.')),
    outOfSync: Type.Optional(Type.Array(OutOfSync, { description: 'The first 50 of those, failures first.' })),
    syncedTargets: Type.Optional(Type.Array(SyncedTarget, { description: 'Each target that the spec names.' })),
    lastSyncTime: Type.Optional(time('When a copy was last written.')),
    rollout: Type.Optional(RolloutStatus),
    conditions: Type.Optional(
      Type.Array(Condition, {
        description:
          'Ready is true when every target is in sync, apart from held copies and policy skips in selected namespaces.',
        'x-kubernetes-list-type': 'map',
        'x-kubernetes-list-map-keys': ['type'],
      }),
    ),
  },
  { description: 'What the syncer found and did.' },
);
export type Status = Static<typeof Status>;
