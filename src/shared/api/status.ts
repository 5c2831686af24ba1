import Type, { type Static, type TBoolean, type TInteger, type TOptional, type TString } from 'typebox';
import { oneOf } from './schema.ts';
import { CertificatesStatus } from './status-certificates.ts';

const words = (description: string): TString => Type.String({ description });
const time = (description: string): TString => Type.String({ description, format: 'date-time' });
const whole = (description: string): TInteger => Type.Integer({ description });
const flag = (description: string): TOptional<TBoolean> => Type.Optional(Type.Boolean({ description }));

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

const Origin = Type.Object({
  upstream: words('The cluster that it is pulled from.'),
  revision: Type.Optional(whole('Its revision there, if Propagator has published it.')),
  changeId: Type.Optional(words('The changeId of that revision.')),
  held: flag('Whether it has a hold there, and so may have been edited since it was published.'),
});
export type Origin = Static<typeof Origin>;

const SourceStatus = Type.Object({
  as: words('Its alias.'),
  kind: words('Secret or ConfigMap.'),
  namespace: words('Its namespace, here or in its upstream.'),
  name: words('Its name.'),
  resourceVersion: words('The version that this status describes.'),
  ...Type.Partial(Origin).properties,
});
export type SourceStatus = Static<typeof SourceStatus>;

const TRIAL_STEPS = ['AwaitingCopy', 'AwaitingRestart', 'RollingOut', 'Baking', 'Relapsed', 'Passed'] as const;

const RestartStatus = Type.Object({
  workload: words('Kind/namespace/name.'),
  copy: words('The name of the copy that it uses.'),
  revision: whole('The revision that its copy was given.'),
  gated: Type.Boolean({ description: 'False if only its restart is left to make.' }),
  uid: Type.Optional(words("The workload's uid.")),
  step: Type.Optional(oneOf(TRIAL_STEPS, 'How far its trial has come.')),
  role: Type.Optional(
    oneOf(['wasDown', 'witness'], 'Set if it cannot fail the gate: it had no ready pod, or runs the value already.'),
  ),
  by: Type.Optional(oneOf(['reload', 'start'], 'How its pods came by the value, if not by a restart.')),
  proves: flag('Whether its passing is proof of a value.'),
  readyBefore: Type.Optional(whole('How many pods it had ready before.')),
  mostReady: Type.Optional(whole('The most pods that have been ready on the value.')),
  pods: Type.Optional(words('The restarts and the readiness of its pods, at the last look.')),
  keys: Type.Optional(words('Identifies the names of the keys that it consumes.')),
  previousRestart: Type.Optional(words('Identifies the restart that it had before ours.')),
  repeatTime: Type.Optional(time('Set if it is restarted for this revision a second time.')),
  changeTime: Type.Optional(time('When its copy got the values.')),
  restartTime: Type.Optional(time('When it was restarted.')),
  waitingSince: Type.Optional(time('When its timeout began, while it lacks ready pods.')),
  bakeFrom: Type.Optional(time('When its bake time begins at the earliest.')),
  bakedMillis: Type.Optional(whole('How long it has been seen healthy.')),
  seenTime: Type.Optional(time('When it was last seen healthy, during its bake time.')),
  relapseTime: Type.Optional(time('When it first relapsed, until it has recovered.')),
  noDataSince: Type.Optional(time('Since when a metric has had no value, during its bake time.')),
  awaitsCopy: flag('Written by 0.1.0 only.'),
  attempt: Type.Optional(whole('Written by 0.1.0 only.')),
  provesNothing: flag('Written by 0.1.0 only.'),
  availableReplicas: Type.Optional(whole('Written by 0.1.0 only.')),
  unhealthySince: Type.Optional(time('Written by 0.1.0 only.')),
  reloads: flag('Written by 0.1.0 only.'),
});
export type RestartStatus = Static<typeof RestartStatus>;

const Unrecovered = Type.Object({
  workload: words('Kind/namespace/name.'),
  uid: Type.Optional(words("The workload's uid.")),
  copy: words('The name of the copy that it uses.'),
  revision: whole('The revision that reached it.'),
  outcome: oneOf(['failed', 'tolerated', 'interrupted'], 'How its trial ended.'),
  attempt: whole('The last attempt that had it on trial.'),
  readyBefore: Type.Optional(whole('How many pods it had ready before.')),
  since: time('When its trial began.'),
  hasRelapsed: flag('Whether it was ready on that revision at first.'),
  metric: Type.Optional(words('The metric that failed, if it was one.')),
});

const Evidence = Type.Object({
  wave: Type.Optional(words('Unset if there are no waves.')),
  passedCount: whole('How many workloads have passed.'),
  passed: Type.Optional(
    Type.Array(
      Type.Object({ workload: words('Kind/namespace/name.'), seconds: whole('How long it had to stay healthy.') }),
      { description: 'The first five of those.' },
    ),
  ),
  unjudgedCount: whole('How many consumers got a change and could not be judged.'),
  unjudged: Type.Optional(
    Type.Array(
      Type.Object({
        consumer: words('Kind/namespace/name, or only a namespace that allows no restarts.'),
        reason: words('Why.'),
      }),
      { description: 'The first five of those.' },
    ),
  ),
});
export type Evidence = Static<typeof Evidence>;

const ProvenKeys = Type.Object(
  {
    allBut: flag('Whether all keys are proven but those listed, or only those.'),
    keys: Type.Optional(Type.Array(Type.String(), { description: 'Their names.' })),
  },
  { description: 'Keys whose values a workload has passed on.' },
);
export type ProvenKeys = Static<typeof ProvenKeys>;

const StoredRevision = Type.Object({
  revision: whole('Its number.'),
  time: time('When it was stored.'),
  completed: Type.Optional(Type.Boolean({ description: 'Whether a rollout of it has completed.' })),
  source: Type.Optional(words('Kind/namespace/name of the source that it came from, the only one it is served for.')),
});
export type StoredRevision = Static<typeof StoredRevision>;

const RevisionRecord = Type.Object({
  revision: whole('Its number.'),
  time: time('When the syncer gave it that number.'),
  cause: oneOf(
    [
      'Created',
      'SourceChanged',
      'SpecChanged',
      'SourceAndSpecChanged',
      'RetentionEnded',
      'CertificateExpired',
      'PublicRootsChanged',
    ],
    'What made the content differ from the revision before.',
  ),
  changeId: Type.Optional(words('What spec.changeId was then.')),
  upstreams: Type.Optional(
    Type.Array(
      Type.Object({
        ...Origin.properties,
        kind: words('Secret or ConfigMap.'),
        name: words('Its name.'),
        uid: Type.Optional(words('Of the CR that published it.')),
        time: Type.Optional(words('When it was published, by the clock of that cluster.')),
      }),
      {
        description: 'The objects of other clusters that it was built from.',
      },
    ),
  ),
  published: flag('Whether it has gone to an outbox.'),
  clusters: Type.Optional(
    Type.Array(words('The uid of its namespace kube-system.'), {
      description: 'The clusters that those came through.',
    }),
  ),
});
export type RevisionRecord = Static<typeof RevisionRecord>;

const FailedWorkload = Type.Object({
  workload: words('Kind/namespace/name of the first that failed in its namespace.'),
  metric: Type.Optional(words('The metric that failed, if it was one.')),
});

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
    changeTime: Type.Optional(time('When the syncer saw the sources take the content that was current then.')),
    fingerprints: Type.Optional(Type.Array(words('Keyed.'), { description: 'Identify contents that are not served.' })),
  },
  { description: 'The latest revocation.' },
);
export type Revocation = Static<typeof Revocation>;

const RevokedUpstream = Type.Object(
  {
    upTo: whole('The last revision here that was built from one of those.'),
    followed: Type.Optional(whole('The same, for the upstreams with followRevocations.')),
    replaced: flag('Whether every copy has had a later revision.'),
    fingerprints: Type.Optional(
      Type.Array(words('Keyed.'), { description: 'Identify contents that are not pulled again.' }),
    ),
  },
  { description: 'Set once an upstream has revoked revisions that this CR has pulled.' },
);
export type RevokedUpstream = Static<typeof RevokedUpstream>;

const PreviousRevision = Type.Object(
  {
    revision: whole('Its number.'),
    fingerprint: words('Identifies its content.'),
    time: time('When its latest rollout began.'),
  },
  { description: 'A revision before the current one, which a revocation may name.' },
);
export type PreviousRevision = Static<typeof PreviousRevision>;

const HandedBack = Type.Object({ copy: words('Kind/namespace/name.'), time: time('When the copied keys left it.') });
export type HandedBack = Static<typeof HandedBack>;

const PHASES = ['Progressing', 'Paused', 'Complete', 'Halted', 'RolledBack'] as const;

const ROLLOUT_STAGES = ['Starting', 'Waiting', 'Applying', 'Verifying'] as const;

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
    sourceDiffersFromPin: flag('Set while the sources give another content than the pinned revision.'),
    failedWorkload: Type.Optional(words('Kind/namespace/name of the workload that failed the health gate.')),
    failure: Type.Optional(words('How it failed.')),
    lastFailure: Type.Optional(
      Type.Object(
        { revision: whole('Its number.'), workload: words('Kind/namespace/name.'), cause: words('How it failed.') },
        { description: 'An earlier failure of the health gate, until a revision passes its canary.' },
      ),
    ),
    evidence: Type.Optional(Type.Array(Evidence, { description: 'What the health gate has judged, by wave.' })),
    unrecovered: Type.Optional(
      Type.Array(Unrecovered, {
        description: 'The workloads that a revision reached, and that have not been healthy since.',
      }),
    ),
    revocation: Type.Optional(Revocation),
    revokedUpstream: Type.Optional(RevokedUpstream),
    replacementMissing: Type.Optional(
      Type.Object(
        {
          count: whole('How many there are.'),
          copies: Type.Array(words('namespace/name.'), { description: 'The first 50.' }),
        },
        {
          description:
            'After a revocation: the copies at targets that have other values than the replacement, or cannot be read.',
        },
      ),
    ),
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
    revisions: Type.Optional(
      Type.Array(RevisionRecord, {
        description:
          'Where the last 20 revisions and the stored ones came from. A revocation does not change this list.',
      }),
    ),
    restarts: Type.Optional(
      Type.Array(RestartStatus, {
        description: 'The workloads that the health gate watches.',
      }),
    ),
    progress: Type.Object(
      {
        previous: Type.Optional(PreviousRevision),
        earlier: Type.Optional(
          Type.Array(PreviousRevision, { description: 'Up to 20 revisions before the previous one.' }),
        ),
        handedBack: Type.Optional(
          Type.Array(HandedBack, {
            description: 'The last 100 objects that went back to their owners, where pods may still run old values.',
          }),
        ),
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
        step: Type.Optional(oneOf(ROLLOUT_STAGES, 'What a rollout under way is doing.')),
        attempt: Type.Optional(whole('Counts the rollouts, those that try a failed revision again included.')),
        provenStable: Type.Optional(ProvenKeys),
        proven: Type.Optional(ProvenKeys),
        checkedExistingCopies: flag('Whether the gate has looked at the copies that had the content already.'),
        replacedOnTrial: Type.Optional(whole('How many revisions in a row were replaced on trial.')),
        retry: Type.Optional(words('The value of the retry annotation that has been acted on.')),
        removedCopies: flag('Whether copies were deleted with their source.'),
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
      words('The resourceVersion of the source that this status describes; of several, the highest in this cluster.'),
    ),
    sources: Type.Optional(
      Type.Array(SourceStatus, {
        description: 'The objects that were read, for a CR that builds its copies or pulls from an upstream.',
      }),
    ),
    sourceNamespaces: Type.Optional(
      Type.Array(Type.Object({ name: words('Its name.'), uid: words('Its uid.') }), {
        description: 'For a CR with no author on record: the other namespaces that it reads from, as first seen.',
      }),
    ),
    observedIntervention: Type.Optional(
      whole('The serial of the last entry of propagator.platform.dev/interventions that has had its event.'),
    ),
    secretType: Type.Optional(words("The copies' type, for a CR with imagePullSecret.")),
    certificates: Type.Optional(CertificatesStatus),
    targetCount: Type.Optional(whole('How many copies there should be.')),
    syncedCount: Type.Optional(whole('How many of them have the wanted content.')),
    heldCount: Type.Optional(whole('How many copies have a hold.')),
    outOfSyncCount: Type.Optional(whole('How many do not, and any former copies that could not be cleaned up.')),
    outOfSync: Type.Optional(Type.Array(OutOfSync, { description: 'The first 50 of those, failures first.' })),
    overQuotaCount: Type.Optional(whole('How many further targets wait for memory in the syncer.')),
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
