# Generated from src/shared/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretmirrors.secret.bebit.com
  labels:
    app.kubernetes.io/name: propagator
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: secret.bebit.com
  scope: Namespaced
  names:
    kind: SecretMirror
    listKind: SecretMirrorList
    plural: secretmirrors
    singular: secretmirror
    shortNames:
      - smirror
    categories:
      - propagator
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Source
          type: string
          jsonPath: .status.source
        - name: Targets
          type: integer
          jsonPath: .status.targetCount
        - name: Synced
          type: integer
          jsonPath: .status.syncedCount
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Degraded
          type: string
          jsonPath: .status.conditions[?(@.type=="Degraded")].status
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Revision
          type: integer
          jsonPath: .status.rollout.revision
          priority: 1
        - name: Rollout
          type: string
          jsonPath: .status.rollout.phase
          priority: 1
        - name: Message
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].message
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: Mirrors the Secret of the same name from another namespace into this one.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              required:
                - fromNamespace
              description: Where to mirror the Secret from.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                fromNamespace:
                  type: string
                  description: The namespace of the source, a Secret with this object's name.
                onSourceMissing:
                  type: string
                  enum:
                    - keep
                    - delete
                  description: What happens to the copies while the source does not exist. The default is delete for a SecretMirror and keep otherwise.
                resyncPeriodSeconds:
                  type: integer
                  minimum: 10
                  maximum: 31536000
                  description: How often to read the source and every copy again. Changes arrive at once without it.
                suspend:
                  type: boolean
                  description: Stops all writes to copies. Deleting this object still cleans up.
                authorization:
                  type: string
                  enum:
                    - author
                    - consent
                  description: "author (the default): whoever writes this spec needs rights on the source and in every target. consent: other namespaces must agree, by the annotations propagator.platform.dev/share-with on the source and propagator.platform.dev/accept-from on a target Namespace."
                changeId:
                  type: string
                  maxLength: 1024
                  description: Free text. Editing it raises the generation, and makes the editor the author. Set it to a hash of the source, and Helm 4 (with --wait) and Flux wait for that change, and fail with it.
            status:
              type: object
              description: What the syncer found and did.
              properties:
                observedGeneration:
                  type: integer
                  description: The generation of the spec that this status describes; -1 until the syncer has seen it.
                source:
                  type: string
                  description: Kind/namespace/name of the source, or the aliases of several.
                observedSourceVersion:
                  type: string
                  description: The resourceVersion of the source that this status describes; of several, the highest in this cluster.
                sourceNamespaces:
                  type: array
                  description: "For a CR with no author on record: the other namespaces that it reads from, as first seen."
                  items:
                    type: object
                    required:
                      - name
                      - uid
                    properties:
                      name:
                        type: string
                        description: Its name.
                      uid:
                        type: string
                        description: Its uid.
                observedIntervention:
                  type: integer
                  description: The serial of the last entry of propagator.platform.dev/interventions that has had its event.
                certificates:
                  type: object
                  description: The certificates of trust bundles, and of a TLS Secret.
                  properties:
                    count:
                      type: integer
                      description: How many different certificates the content has.
                    earliestExpiry:
                      type: string
                      description: When the first of them expires.
                      format: date-time
                    earliestOwnExpiry:
                      type: string
                      description: "With publicRoots: when the first expires that is no public root."
                      format: date-time
                    outgoingExpiry:
                      type: string
                      description: "While some copies may have earlier content: when its first certificate expires."
                      format: date-time
                    unknown:
                      type: string
                      enum:
                        - Pending
                        - Unreadable
                        - TooCostly
                      description: Set if an expiry is not known, and says why.
                    publicRoots:
                      type: string
                      description: "The version of the public roots: their number and a digest."
                    retained:
                      type: array
                      description: Up to 20 that have left the sources, and stay for a time.
                      items:
                        type: object
                        required:
                          - subject
                        properties:
                          subject:
                            type: string
                            description: Its first 256 characters.
                          end:
                            type: string
                            description: When it leaves the bundle. Unset until a revision that retains it is complete.
                            format: date-time
                    fingerprint:
                      type: string
                      description: Identifies the content that this describes. It is keyed.
                targetCount:
                  type: integer
                  description: How many copies there should be.
                syncedCount:
                  type: integer
                  description: How many of them have the wanted content.
                heldCount:
                  type: integer
                  description: How many copies have a hold.
                outOfSyncCount:
                  type: integer
                  description: How many do not, and any former copies that could not be cleaned up.
                outOfSync:
                  type: array
                  description: The first 50 of those, failures first.
                  items:
                    type: object
                    required:
                      - namespace
                      - reason
                      - message
                    properties:
                      namespace:
                        type: string
                        description: The copy's namespace.
                      name:
                        type: string
                        description: The copy's name.
                      reason:
                        type: string
                        description: Why it is out of sync, in one word.
                      message:
                        type: string
                        description: Why, and what to do.
                overQuotaCount:
                  type: integer
                  description: How many further targets wait for memory in the syncer.
                lastSyncTime:
                  type: string
                  description: When a copy was last written.
                  format: date-time
                rollout:
                  type: object
                  required:
                    - phase
                    - revision
                    - progress
                  description: The latest rollout.
                  properties:
                    phase:
                      type: string
                      enum:
                        - Progressing
                        - Paused
                        - Complete
                        - Halted
                        - RolledBack
                      description: Paused means that it waits for what the Progressing condition names. Halted and RolledBack follow a failed health gate.
                    revision:
                      type: integer
                      description: The revision of the latest rollout. Each change of the wanted content takes the next number.
                    stableRevision:
                      type: integer
                      description: The last revision whose rollout completed.
                    wave:
                      type: string
                      description: The wave of the latest batch.
                    lastBatchTime:
                      type: string
                      description: When the latest batch was written.
                      format: date-time
                    nextBatchTime:
                      type: string
                      description: When the present wait ends, if time alone ends it.
                      format: date-time
                    awaitedWave:
                      type: string
                      description: The wave that waits for an approval.
                    newerContentWaits:
                      type: boolean
                      description: Set while newer content waits for this revision to end.
                    sourceDiffersFromPin:
                      type: boolean
                      description: Set while the sources give another content than the pinned revision.
                    failedWorkload:
                      type: string
                      description: Kind/namespace/name of the workload that failed the health gate.
                    failure:
                      type: string
                      description: How it failed.
                    lastFailure:
                      type: object
                      required:
                        - revision
                        - workload
                        - cause
                      description: An earlier failure of the health gate, until a revision passes its canary.
                      properties:
                        revision:
                          type: integer
                          description: Its number.
                        workload:
                          type: string
                          description: Kind/namespace/name.
                        cause:
                          type: string
                          description: How it failed.
                    evidence:
                      type: array
                      description: What the health gate has judged, by wave.
                      items:
                        type: object
                        required:
                          - passedCount
                          - unjudgedCount
                        properties:
                          wave:
                            type: string
                            description: Unset if there are no waves.
                          passedCount:
                            type: integer
                            description: How many workloads have passed.
                          passed:
                            type: array
                            description: The first five of those.
                            items:
                              type: object
                              required:
                                - workload
                                - seconds
                              properties:
                                workload:
                                  type: string
                                  description: Kind/namespace/name.
                                seconds:
                                  type: integer
                                  description: How long it had to stay healthy.
                          unjudgedCount:
                            type: integer
                            description: How many consumers got a change and could not be judged.
                          unjudged:
                            type: array
                            description: The first five of those.
                            items:
                              type: object
                              required:
                                - consumer
                                - reason
                              properties:
                                consumer:
                                  type: string
                                  description: Kind/namespace/name, or only a namespace that allows no restarts.
                                reason:
                                  type: string
                                  description: Why.
                    unrecovered:
                      type: array
                      description: The workloads that a revision reached, and that have not been healthy since.
                      items:
                        type: object
                        required:
                          - workload
                          - copy
                          - revision
                          - outcome
                          - attempt
                          - since
                        properties:
                          workload:
                            type: string
                            description: Kind/namespace/name.
                          uid:
                            type: string
                            description: The workload's uid.
                          copy:
                            type: string
                            description: The name of the copy that it uses.
                          revision:
                            type: integer
                            description: The revision that reached it.
                          outcome:
                            type: string
                            enum:
                              - failed
                              - tolerated
                              - interrupted
                            description: How its trial ended.
                          attempt:
                            type: integer
                            description: The last attempt that had it on trial.
                          readyBefore:
                            type: integer
                            description: How many pods it had ready before.
                          since:
                            type: string
                            description: When its trial began.
                            format: date-time
                          hasRelapsed:
                            type: boolean
                            description: Whether it was ready on that revision at first.
                          metric:
                            type: string
                            description: The metric that failed, if it was one.
                    revocation:
                      type: object
                      required:
                        - revision
                        - upTo
                      description: The latest revocation.
                      properties:
                        revision:
                          type: integer
                          description: What the annotation propagator.platform.dev/revoked says.
                        upTo:
                          type: integer
                          description: No revision up to this one is served. It is higher if later ones held retained certificates.
                        replacedBy:
                          type: integer
                          description: The revision that goes to every target at once. Unset if the content was unfit, or has changed since.
                        changeTime:
                          type: string
                          description: When the syncer saw the sources take the content that was current then.
                          format: date-time
                        fingerprints:
                          type: array
                          description: Identify contents that are not served.
                          items:
                            type: string
                            description: Keyed.
                    revokedUpstream:
                      type: object
                      required:
                        - upTo
                      description: Set once an upstream has revoked revisions that this CR has pulled.
                      properties:
                        upTo:
                          type: integer
                          description: The last revision here that was built from one of those.
                        followed:
                          type: integer
                          description: The same, for the upstreams with followRevocations.
                        replaced:
                          type: boolean
                          description: Whether every copy has had a later revision.
                        fingerprints:
                          type: array
                          description: Identify contents that are not pulled again.
                          items:
                            type: string
                            description: Keyed.
                    replacementMissing:
                      type: object
                      required:
                        - count
                        - copies
                      description: "After a revocation: the copies at targets that have other values than the replacement, or cannot be read."
                      properties:
                        count:
                          type: integer
                          description: How many there are.
                        copies:
                          type: array
                          description: The first 50.
                          items:
                            type: string
                            description: namespace/name.
                    tolerated:
                      type: array
                      description: The failures that maxFailedNamespaces has let the rollout go past.
                      items:
                        type: object
                        required:
                          - workload
                        properties:
                          workload:
                            type: string
                            description: Kind/namespace/name of the first that failed in its namespace.
                          metric:
                            type: string
                            description: The metric that failed, if it was one.
                    restartNeeded:
                      type: array
                      description: Up to 20 workloads that see a changed value only after a restart by hand.
                      items:
                        type: object
                        required:
                          - workload
                          - template
                        properties:
                          workload:
                            type: string
                            description: Kind/namespace/name.
                          template:
                            type: string
                            description: Identifies the pod template that it had when its copy changed.
                    history:
                      type: array
                      description: The stored revisions, which pinnedRevision can name.
                      items:
                        type: object
                        required:
                          - revision
                          - time
                        properties:
                          revision:
                            type: integer
                            description: Its number.
                          time:
                            type: string
                            description: When it was stored.
                            format: date-time
                          completed:
                            type: boolean
                            description: Whether a rollout of it has completed.
                          source:
                            type: string
                            description: Kind/namespace/name of the source that it came from, the only one it is served for.
                    revisions:
                      type: array
                      description: Where the last 20 revisions and the stored ones came from. A revocation does not change this list.
                      items:
                        type: object
                        required:
                          - revision
                          - time
                          - cause
                        properties:
                          revision:
                            type: integer
                            description: Its number.
                          time:
                            type: string
                            description: When the syncer gave it that number.
                            format: date-time
                          cause:
                            type: string
                            enum:
                              - Created
                              - SourceChanged
                              - SpecChanged
                              - SourceAndSpecChanged
                              - RetentionEnded
                              - CertificateExpired
                              - PublicRootsChanged
                            description: What made the content differ from the revision before.
                          changeId:
                            type: string
                            description: What spec.changeId was then.
                          upstreams:
                            type: array
                            description: The objects of other clusters that it was built from.
                            items:
                              type: object
                              required:
                                - upstream
                                - kind
                                - name
                              properties:
                                upstream:
                                  type: string
                                  description: The cluster that it is pulled from.
                                revision:
                                  type: integer
                                  description: Its revision there, if Propagator has published it.
                                changeId:
                                  type: string
                                  description: The changeId of that revision.
                                held:
                                  type: boolean
                                  description: Whether it has a hold there, and so may have been edited since it was published.
                                kind:
                                  type: string
                                  description: Secret or ConfigMap.
                                name:
                                  type: string
                                  description: Its name.
                                uid:
                                  type: string
                                  description: Of the CR that published it.
                                time:
                                  type: string
                                  description: When it was published, by the clock of that cluster.
                          published:
                            type: boolean
                            description: Whether it has gone to an outbox.
                          clusters:
                            type: array
                            description: The clusters that those came through.
                            items:
                              type: string
                              description: The uid of its namespace kube-system.
                    restarts:
                      type: array
                      description: The workloads that the health gate watches.
                      items:
                        type: object
                        required:
                          - workload
                          - copy
                          - revision
                          - gated
                        properties:
                          workload:
                            type: string
                            description: Kind/namespace/name.
                          copy:
                            type: string
                            description: The name of the copy that it uses.
                          revision:
                            type: integer
                            description: The revision that its copy was given.
                          gated:
                            type: boolean
                            description: False if only its restart is left to make.
                          uid:
                            type: string
                            description: The workload's uid.
                          step:
                            type: string
                            enum:
                              - AwaitingCopy
                              - AwaitingRestart
                              - RollingOut
                              - Baking
                              - Relapsed
                              - Passed
                            description: How far its trial has come.
                          role:
                            type: string
                            enum:
                              - wasDown
                              - witness
                            description: "Set if it cannot fail the gate: it had no ready pod, or runs the value already."
                          by:
                            type: string
                            enum:
                              - reload
                              - start
                            description: How its pods came by the value, if not by a restart.
                          proves:
                            type: boolean
                            description: Whether its passing is proof of a value.
                          readyBefore:
                            type: integer
                            description: How many pods it had ready before.
                          mostReady:
                            type: integer
                            description: The most pods that have been ready on the value.
                          pods:
                            type: string
                            description: The restarts and the readiness of its pods, at the last look.
                          keys:
                            type: string
                            description: Identifies the names of the keys that it consumes.
                          previousRestart:
                            type: string
                            description: Identifies the restart that it had before ours.
                          repeatTime:
                            type: string
                            description: Set if it is restarted for this revision a second time.
                            format: date-time
                          changeTime:
                            type: string
                            description: When its copy got the values.
                            format: date-time
                          restartTime:
                            type: string
                            description: When it was restarted.
                            format: date-time
                          waitingSince:
                            type: string
                            description: When its timeout began, while it lacks ready pods.
                            format: date-time
                          bakeFrom:
                            type: string
                            description: When its bake time begins at the earliest.
                            format: date-time
                          bakedMillis:
                            type: integer
                            description: How long it has been seen healthy.
                          seenTime:
                            type: string
                            description: When it was last seen healthy, during its bake time.
                            format: date-time
                          relapseTime:
                            type: string
                            description: When it first relapsed, until it has recovered.
                            format: date-time
                          noDataSince:
                            type: string
                            description: Since when a metric has had no value, during its bake time.
                            format: date-time
                          awaitsCopy:
                            type: boolean
                            description: Written by 0.1.0 only.
                          attempt:
                            type: integer
                            description: Written by 0.1.0 only.
                          provesNothing:
                            type: boolean
                            description: Written by 0.1.0 only.
                          availableReplicas:
                            type: integer
                            description: Written by 0.1.0 only.
                          unhealthySince:
                            type: string
                            description: Written by 0.1.0 only.
                            format: date-time
                          reloads:
                            type: boolean
                            description: Written by 0.1.0 only.
                    progress:
                      type: object
                      required:
                        - latestRevision
                        - fingerprint
                        - reach
                        - strategy
                        - startTime
                      description: What the syncer needs to resume after a restart.
                      properties:
                        previous:
                          type: object
                          required:
                            - revision
                            - fingerprint
                            - time
                          description: A revision before the current one, which a revocation may name.
                          properties:
                            revision:
                              type: integer
                              description: Its number.
                            fingerprint:
                              type: string
                              description: Identifies its content.
                            time:
                              type: string
                              description: When its latest rollout began.
                              format: date-time
                        earlier:
                          type: array
                          description: Up to 20 revisions before the previous one.
                          items:
                            type: object
                            required:
                              - revision
                              - fingerprint
                              - time
                            description: A revision before the current one, which a revocation may name.
                            properties:
                              revision:
                                type: integer
                                description: Its number.
                              fingerprint:
                                type: string
                                description: Identifies its content.
                              time:
                                type: string
                                description: When its latest rollout began.
                                format: date-time
                        handedBack:
                          type: array
                          description: The last 100 objects that went back to their owners, where pods may still run old values.
                          items:
                            type: object
                            required:
                              - copy
                              - time
                            properties:
                              copy:
                                type: string
                                description: Kind/namespace/name.
                              time:
                                type: string
                                description: When the copied keys left it.
                                format: date-time
                        latestRevision:
                          type: integer
                          description: The highest revision number given out.
                        fingerprint:
                          type: string
                          description: Identifies the revision's content. It is keyed, so it tells nothing about the content.
                        reach:
                          type: string
                          description: Identifies the targets that the spec asks for, since a change of them starts a rollout.
                        strategy:
                          type: string
                          description: Identifies the strategy, since a failed revision is tried again when that changes.
                        startTime:
                          type: string
                          description: When the rollout began.
                          format: date-time
                        paceFrom:
                          type: string
                          description: When the wait for the next batch began.
                          format: date-time
                        pauseFrom:
                          type: string
                          description: When the pause after the wave began, if the wave is over.
                          format: date-time
                        rollback:
                          type: boolean
                          description: Whether a failed gate returns the copies to the stable revision.
                        frontier:
                          type: string
                          description: How far first deliveries have come, while some are still to make.
                        step:
                          type: string
                          enum:
                            - Starting
                            - Waiting
                            - Applying
                            - Verifying
                          description: What a rollout under way is doing.
                        attempt:
                          type: integer
                          description: Counts the rollouts, those that try a failed revision again included.
                        provenStable:
                          type: object
                          description: Keys whose values a workload has passed on.
                          properties:
                            allBut:
                              type: boolean
                              description: Whether all keys are proven but those listed, or only those.
                            keys:
                              type: array
                              description: Their names.
                              items:
                                type: string
                        proven:
                          type: object
                          description: Keys whose values a workload has passed on.
                          properties:
                            allBut:
                              type: boolean
                              description: Whether all keys are proven but those listed, or only those.
                            keys:
                              type: array
                              description: Their names.
                              items:
                                type: string
                        checkedExistingCopies:
                          type: boolean
                          description: Whether the gate has looked at the copies that had the content already.
                        replacedOnTrial:
                          type: integer
                          description: How many revisions in a row were replaced on trial.
                        retry:
                          type: string
                          description: The value of the retry annotation that has been acted on.
                        removedCopies:
                          type: boolean
                          description: Whether copies were deleted with their source.
                        ranUngated:
                          type: boolean
                          description: Whether it has restarted workloads without a gate.
                        isDropping:
                          type: boolean
                          description: Whether copies are left that a change of the spec has dropped.
                        deliveredBefore:
                          type: integer
                          description: "While a batch of retries is written: how many copies had the content."
                        stableFingerprint:
                          type: string
                          description: Identifies the stable revision's content.
                        settleFrom:
                          type: string
                          description: "While the content is settling: when it first changed."
                          format: date-time
                        changeTime:
                          type: string
                          description: "While the content is settling: when it last changed."
                          format: date-time
                        approvedWaves:
                          type: array
                          description: The waves for which this revision has been approved.
                          items:
                            type: string
                        storesCertificates:
                          type: boolean
                          description: Whether there may be a Secret of retained certificates.
                        keyId:
                          type: string
                          description: Identifies the key that the fingerprints were made with.
                conditions:
                  type: array
                  description: Ready is true when every target is in sync, apart from held copies and policy skips in selected namespaces.
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: Ready, Progressing, Degraded or SourceFound; and Stalled, while it is true.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether the condition holds.
                      reason:
                        type: string
                        description: Why, in one word.
                      message:
                        type: string
                        description: Why, in a sentence.
                      lastTransitionTime:
                        type: string
                        description: When the status of this condition last changed.
                        format: date-time
                      observedGeneration:
                        type: integer
                        description: The generation of the spec that this condition describes.
              default:
                observedGeneration: -1
