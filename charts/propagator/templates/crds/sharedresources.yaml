# Generated from src/shared/api by `npm run crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sharedresources.platform.platform.dev
  labels:
    app.kubernetes.io/name: propagator
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  group: platform.platform.dev
  scope: Namespaced
  names:
    kind: SharedResource
    listKind: SharedResourceList
    plural: sharedresources
    singular: sharedresource
    shortNames:
      - shres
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
          description: Shares a Secret or ConfigMap of this namespace with other namespaces, and keeps the copies in step.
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
              description: What to share, and with whom.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                source:
                  type: object
                  required:
                    - kind
                    - name
                  description: The object to share, in this namespace or an upstream. Set either this or sources.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    kind:
                      type: string
                      enum:
                        - Secret
                        - ConfigMap
                      description: The source's kind.
                    name:
                      type: string
                      description: The source's name.
                    upstream:
                      type: string
                      description: Pulls it from this cluster in UPSTREAMS. It needs a name, and has no namespace.
                sources:
                  type: array
                  maxItems: 32
                  description: What output is built from.
                  items:
                    type: object
                    required:
                      - as
                      - kind
                    description: An object, or the objects that a selector picks.
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      as:
                        type: string
                        description: The word by which output refers to it.
                      kind:
                        type: string
                        enum:
                          - Secret
                          - ConfigMap
                        description: Its kind.
                      name:
                        type: string
                        description: Its name. Set either this or selector.
                      selector:
                        type: object
                        description: Picks objects by their labels, as any Kubernetes label selector does.
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          matchLabels:
                            type: object
                            description: Labels that it must have.
                            maxProperties: 1000
                            additionalProperties:
                              type: string
                              default: ""
                          matchExpressions:
                            type: array
                            maxItems: 64
                            description: Requirements that must all hold.
                            items:
                              type: object
                              required:
                                - key
                                - operator
                              description: A requirement on one label.
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                key:
                                  type: string
                                  description: The label.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  description: How the label relates to the values.
                                values:
                                  type: array
                                  maxItems: 1000
                                  description: Required for In and NotIn, and only for them.
                                  items:
                                    type: string
                      namespace:
                        type: string
                        description: The default is this object's.
                      upstream:
                        type: string
                        description: Pulls it from this cluster in UPSTREAMS. It needs a name, and has no namespace.
                      optional:
                        type: boolean
                        description: Whether the copy is built without it when it is missing.
                output:
                  type: object
                  description: What the copies are, if not the source as it is.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    kind:
                      type: string
                      enum:
                        - Secret
                        - ConfigMap
                      description: The copies' kind. The default is that of source.
                    name:
                      type: string
                      description: The copies' name, unless a target has one. The default is that of source.
                    type:
                      type: string
                      maxLength: 253
                      description: The Secret's type. The keys that it requires must be there.
                    from:
                      type: array
                      maxItems: 32
                      description: Takes all keys of these sources, through syncPolicy.keys and renameKeys. The default is source, if there is no data.
                      items:
                        type: string
                    data:
                      type: array
                      maxItems: 64
                      description: Keys that are built.
                      items:
                        type: object
                        required:
                          - key
                        description: One key of the copy. Set one of template, certificates and dockerConfig.
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          key:
                            type: string
                            description: Its name.
                          template:
                            type: string
                            description: "Text with ${alias.key} and ${namespace.name}, each with optional filters, as in ${db.user|urlencode}: urlencode, json, base64 and trim. $${ is a literal ${."
                          certificates:
                            type: object
                            description: "A trust bundle: each certificate in these sources once, and nothing else."
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              from:
                                type: array
                                maxItems: 64
                                description: Each is alias, or alias.key. It is required without publicRoots and inline.
                                items:
                                  type: string
                                  maxLength: 317
                              publicRoots:
                                type: boolean
                                description: Adds the public CAs that Propagator's image ships.
                              inline:
                                type: string
                                description: Certificates in PEM, up to 64 KiB. A private key is rejected.
                              drop:
                                type: array
                                maxItems: 2
                                description: The certificates to leave out.
                                items:
                                  type: string
                                  enum:
                                    - expired
                                    - nonCA
                                  description: expired takes effect at the time of each expiry.
                              format:
                                type: string
                                enum:
                                  - pem
                                  - pkcs12
                                description: The default is pem. pkcs12 is a trust store that Java reads.
                              password:
                                type: string
                                maxLength: 256
                                description: Of a pkcs12 store. The default is changeit.
                              retainSeconds:
                                type: integer
                                minimum: 0
                                maximum: 31536000
                                description: How long a certificate stays after it has left the sources, so that a CA can be rotated with an overlap.
                          dockerConfig:
                            type: object
                            required:
                              - from
                            description: The logins of registry Secrets, merged.
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              from:
                                type: array
                                maxItems: 32
                                description: Their aliases.
                                items:
                                  type: string
                    expose:
                      type: boolean
                      description: Allows a Secret's values in a ConfigMap.
                imagePullSecret:
                  type: object
                  required:
                    - serviceAccounts
                  description: Adds the copy, a registry Secret, to the imagePullSecrets of new pods in the targets.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    serviceAccounts:
                      type: array
                      maxItems: 64
                      description: Names or globs of the service accounts whose pods get it.
                      items:
                        type: string
                targets:
                  type: array
                  maxItems: 1000
                  description: Namespaces that get a copy, besides those of namespaceSelector.
                  items:
                    type: object
                    required:
                      - namespace
                    description: Where a copy goes.
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      namespace:
                        type: string
                        description: A namespace, or a glob such as team-*.
                      name:
                        type: string
                        description: The copy's name. The default is the output's, or the source's.
                namespaceSelector:
                  type: object
                  description: Picks namespaces by their labels, as any Kubernetes label selector does.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    matchLabels:
                      type: object
                      description: Labels that it must have.
                      maxProperties: 1000
                      additionalProperties:
                        type: string
                        default: ""
                    matchExpressions:
                      type: array
                      maxItems: 64
                      description: Requirements that must all hold.
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        description: A requirement on one label.
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          key:
                            type: string
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How the label relates to the values.
                          values:
                            type: array
                            maxItems: 1000
                            description: Required for In and NotIn, and only for them.
                            items:
                              type: string
                matchNamespaces:
                  type: array
                  minItems: 1
                  maxItems: 8
                  description: "Namespaces that get a copy too: those for which every entry holds."
                  items:
                    type: object
                    description: The namespaces that match any of the patterns, or the selector.
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      patterns:
                        type: array
                        maxItems: 1000
                        description: Regular expressions in RE2's syntax, with lookaheads, each for a whole name.
                        items:
                          type: string
                          maxLength: 1024
                      firstMatch:
                        type: boolean
                        description: As in Reflector, a pattern's first match must be the whole name, so a|ab misses ab.
                      selector:
                        type: object
                        description: Picks namespaces by their labels, as any Kubernetes label selector does.
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          matchLabels:
                            type: object
                            description: Labels that it must have.
                            maxProperties: 1000
                            additionalProperties:
                              type: string
                              default: ""
                          matchExpressions:
                            type: array
                            maxItems: 64
                            description: Requirements that must all hold.
                            items:
                              type: object
                              required:
                                - key
                                - operator
                              description: A requirement on one label.
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                key:
                                  type: string
                                  description: The label.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  description: How the label relates to the values.
                                values:
                                  type: array
                                  maxItems: 1000
                                  description: Required for In and NotIn, and only for them.
                                  items:
                                    type: string
                pulls:
                  type: object
                  description: "Fills each object, of any name, that asks with the annotation propagator.platform.dev/pull-from: NAMESPACE/NAME of this one. Such a stub stays its maker's."
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    matchNamespaces:
                      type: array
                      minItems: 1
                      maxItems: 8
                      description: "Where a stub may ask: every entry must hold. The default is everywhere."
                      items:
                        type: object
                        description: The namespaces that match any of the patterns, or the selector.
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          patterns:
                            type: array
                            maxItems: 1000
                            description: Regular expressions in RE2's syntax, with lookaheads, each for a whole name.
                            items:
                              type: string
                              maxLength: 1024
                          firstMatch:
                            type: boolean
                            description: As in Reflector, a pattern's first match must be the whole name, so a|ab misses ab.
                          selector:
                            type: object
                            description: Picks namespaces by their labels, as any Kubernetes label selector does.
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              matchLabels:
                                type: object
                                description: Labels that it must have.
                                maxProperties: 1000
                                additionalProperties:
                                  type: string
                                  default: ""
                              matchExpressions:
                                type: array
                                maxItems: 64
                                description: Requirements that must all hold.
                                items:
                                  type: object
                                  required:
                                    - key
                                    - operator
                                  description: A requirement on one label.
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    key:
                                      type: string
                                      description: The label.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How the label relates to the values.
                                    values:
                                      type: array
                                      maxItems: 1000
                                      description: Required for In and NotIn, and only for them.
                                      items:
                                        type: string
                takesOverFrom:
                  type: string
                  enum:
                    - reflector
                    - replicator
                    - kubed
                    - trust-manager
                  description: Adopts the copies that this tool made of the source. With pulls, stubs can also ask with a replicator's annotation. trust-manager's targets are adopted once they have no owner.
                syncPolicy:
                  type: object
                  description: Which keys are copied, and how.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    mode:
                      type: string
                      enum:
                        - copy
                        - selective
                        - merge
                      description: copy (the default) and selective, which requires keys, own the whole copy. merge joins an existing object and keeps its other keys.
                    keys:
                      type: object
                      description: "Filters the keys, in every mode: include first, then exclude."
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        include:
                          type: array
                          maxItems: 1000
                          description: Only these keys are copied.
                          items:
                            type: string
                        exclude:
                          type: array
                          maxItems: 1000
                          description: These keys are never copied.
                          items:
                            type: string
                    create:
                      type: boolean
                      description: In mode merge, false fills only objects that exist, each when it appears. The default is true.
                conflictPolicy:
                  type: string
                  enum:
                    - skip
                    - overwrite
                  description: What to do when an unmanaged object is in the way. The default is skip.
                deletionPolicy:
                  type: string
                  enum:
                    - orphan
                    - delete
                  description: What happens to a copy when its target is dropped or this object is deleted. The default, orphan, leaves it unmanaged.
                onUnselected:
                  type: string
                  enum:
                    - orphan
                    - delete
                  description: What happens to a copy when its namespace's labels stop matching. The default is deletionPolicy.
                excludeNamespaces:
                  type: array
                  maxItems: 1000
                  description: Names or globs of namespaces that the selector and the globs pass over.
                  items:
                    type: string
                renameKeys:
                  type: object
                  description: New names for keys, old to new, applied after filtering.
                  maxProperties: 1000
                  additionalProperties:
                    type: string
                    default: ""
                copyMetadata:
                  type: object
                  description: Labels and annotations for the copies. None of the source's are copied otherwise.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    labels:
                      type: object
                      description: Labels to set on every copy.
                      maxProperties: 1000
                      additionalProperties:
                        type: string
                        default: ""
                    annotations:
                      type: object
                      description: Annotations to set on every copy.
                      maxProperties: 1000
                      additionalProperties:
                        type: string
                        default: ""
                    inheritLabels:
                      type: array
                      maxItems: 64
                      description: Globs of the source's labels to carry over. Those of Helm, Argo CD and Flux must be named exactly, and the ones that track ownership are never carried over.
                      items:
                        type: string
                    inheritAnnotations:
                      type: array
                      maxItems: 64
                      description: Globs of the source's annotations to carry over; only exact names if keys are filtered or there is an output. Those that hold the whole object, track ownership or steer a replicator never are.
                      items:
                        type: string
                publish:
                  type: array
                  maxItems: 100
                  description: Outboxes that get the stable revision, once its rollout here is over.
                  items:
                    type: object
                    required:
                      - namespace
                    description: An outbox, from which other clusters can pull the copy.
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      namespace:
                        type: string
                        description: 'A Namespace that is labelled propagator.platform.dev/outbox: "true".'
                      name:
                        type: string
                        description: The copy's name. The default is that of the other copies.
                strategy:
                  type: object
                  description: How a change spreads over the targets.
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    type:
                      type: string
                      enum:
                        - immediate
                        - rolling
                      description: immediate writes all targets at once; rolling writes them in batches. The default is rolling, except for a SharedResource that has neither batchSize nor intervalSeconds.
                    batchSize:
                      type: integer
                      minimum: 1
                      maximum: 2147483647
                      description: Namespaces in a rolling batch. The default is the installation's BATCH_SIZE.
                    intervalSeconds:
                      type: integer
                      minimum: 0
                      maximum: 31536000
                      description: The wait between rolling batches. The default is 1.
                    waves:
                      type: array
                      maxItems: 32
                      description: A namespace belongs to the first wave that matches it; the rest go last.
                      items:
                        type: object
                        required:
                          - name
                        description: A group of targets that is finished before the next begins. Set namespaces, namespaceSelector or both.
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          name:
                            type: string
                            description: Shown in the status and in events.
                          namespaces:
                            type: array
                            minItems: 1
                            maxItems: 1000
                            description: Names or globs of the namespaces in this wave, besides those of its namespaceSelector. Listing a namespace does not make it a target.
                            items:
                              type: string
                          namespaceSelector:
                            type: object
                            description: Picks namespaces by their labels, as any Kubernetes label selector does.
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              matchLabels:
                                type: object
                                description: Labels that it must have.
                                maxProperties: 1000
                                additionalProperties:
                                  type: string
                                  default: ""
                              matchExpressions:
                                type: array
                                maxItems: 64
                                description: Requirements that must all hold.
                                items:
                                  type: object
                                  required:
                                    - key
                                    - operator
                                  description: A requirement on one label.
                                  x-kubernetes-preserve-unknown-fields: true
                                  properties:
                                    key:
                                      type: string
                                      description: The label.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How the label relates to the values.
                                    values:
                                      type: array
                                      maxItems: 1000
                                      description: Required for In and NotIn, and only for them.
                                      items:
                                        type: string
                          pauseSeconds:
                            type: integer
                            minimum: 0
                            maximum: 31536000
                            description: How long to wait after this wave.
                          requireApproval:
                            type: boolean
                            description: 'This wave, even if it is empty, and all namespaces after it wait until the CR has the annotation propagator.platform.dev/approved: "<revision>/<wave>", which "propagator rollout promote" sets. A copy in this wave that a spec edit drops is deleted only after "propagator rollout accept --deletions".'
                    restartWorkloads:
                      type: boolean
                      description: Restarts the Deployments, StatefulSets, DaemonSets and Argo Rollouts that use a changed key of a copy.
                    healthGate:
                      type: object
                      description: Keeps a changed value in the canary until pods have run it and stayed healthy, and holds back each batch until the last has passed. If nothing can prove the value, the CR stalls with NoEvidence.
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        timeoutSeconds:
                          type: integer
                          minimum: 1
                          maximum: 31536000
                          description: How long a workload may go without one more pod becoming ready on the new value, or may take to recover from a relapse. The default is 300.
                        onFailure:
                          type: string
                          enum:
                            - rollback
                            - halt
                          description: rollback returns every copy to the stable revision; halt only stops. The default is rollback for a ConfigMap, and halt for a Secret, whose old value may be revoked.
                        bakeSeconds:
                          type: integer
                          minimum: 0
                          maximum: 31536000
                          description: How long the pods on the new value must stay ready, which does not count towards the timeout. The default is 60 with metrics; otherwise 30 for a batch that proves a value, and 0 for later ones. For a workload that reloads, it starts KUBELET_SYNC_SECONDS after the write.
                        maxFailedNamespaces:
                          description: So many namespaces, or such a percentage of the targets, may fail without stopping the rollout; never in the first wave, or before a workload has passed. A namespace that a revision broke counts until it recovers, whatever edits follow. The default is 0.
                          x-kubernetes-int-or-string: true
                        metrics:
                          type: array
                          maxItems: 8
                          description: Judged through the bake time.
                          items:
                            type: object
                            required:
                              - name
                            description: A metric of the platform's, and the bounds that it must keep in each namespace of a batch.
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name:
                                type: string
                                description: One of the names in the installation's METRIC_QUERIES.
                              min:
                                type: number
                                description: A lower value fails the gate.
                              max:
                                type: number
                                description: A higher value fails the gate.
                    settleSeconds:
                      type: integer
                      minimum: 0
                      maximum: 31536000
                      description: A rollout starts once the content has been unchanged this long, or after five times as long at most.
                    windows:
                      type: array
                      maxItems: 32
                      description: Batches start only inside one of these. None means at any time.
                      items:
                        type: object
                        required:
                          - start
                          - end
                        description: A time of day in which batches may start.
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          days:
                            type: array
                            minItems: 1
                            maxItems: 7
                            description: The days on which it opens. The default is all.
                            items:
                              type: string
                              enum:
                                - Mon
                                - Tue
                                - Wed
                                - Thu
                                - Fri
                                - Sat
                                - Sun
                              description: A day of the week.
                          start:
                            type: string
                            description: When it opens, as HH:MM.
                          end:
                            type: string
                            description: When it closes, as HH:MM. One that is not after the start is on the next day.
                          timeZone:
                            type: string
                            description: An IANA name. The default is UTC.
                contentChecks:
                  type: array
                  maxItems: 32
                  description: Checks that a revision must pass before it goes anywhere.
                  items:
                    type: object
                    required:
                      - key
                      - is
                    description: What some keys must hold. Content that fails goes nowhere.
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      key:
                        type: string
                        description: A glob over the copy's keys. It must match at least one.
                      is:
                        type: string
                        enum:
                          - nonEmpty
                          - json
                          - yaml
                          - certificates
                          - tlsPair
                        description: "certificates: every PEM block is a certificate that is valid now. tlsPair: that, and tls.key fits the first."
                revisionHistoryLimit:
                  type: integer
                  minimum: 0
                  maximum: 10
                  description: How many revisions to store. Unset means none, or 3 with a health gate, an approval, windows, content checks, publish or an upstream.
                pinnedRevision:
                  type: integer
                  minimum: 1
                  maximum: 2147483647
                  description: Serves this stored revision instead of the source.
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
                sources:
                  type: array
                  description: The objects that were read, for a CR that builds its copies or pulls from an upstream.
                  items:
                    type: object
                    required:
                      - as
                      - kind
                      - namespace
                      - name
                      - resourceVersion
                    properties:
                      as:
                        type: string
                        description: Its alias.
                      kind:
                        type: string
                        description: Secret or ConfigMap.
                      namespace:
                        type: string
                        description: Its namespace, here or in its upstream.
                      name:
                        type: string
                        description: Its name.
                      resourceVersion:
                        type: string
                        description: The version that this status describes.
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
                secretType:
                  type: string
                  description: The copies' type, for a CR with imagePullSecret.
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
                syncedTargets:
                  type: array
                  description: Each target that the spec names.
                  items:
                    type: object
                    required:
                      - namespace
                      - name
                      - synced
                    properties:
                      namespace:
                        type: string
                        description: The copy's namespace.
                      name:
                        type: string
                        description: The copy's name.
                      synced:
                        type: boolean
                        description: Whether the copy has the wanted content.
                      error:
                        type: string
                        description: Why not.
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
