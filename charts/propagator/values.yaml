# docs/values.md describes every value. A name in capitals is the environment variable that the value sets.

image:
  # The chart of a release names that release's image. For the chart of a checkout, build the Dockerfile and name it here.
  repository: propagator
  # Empty means the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

guards:
  # STRICT_SELECTOR_GUARD: reject a selector or glob that does not narrow.
  strictSelector: false
  # ENFORCE_SOURCE_IMMUTABILITY: reject an update that changes a CR's source.
  sourceImmutability: false
  # MAX_TARGETS: reject a spec that reaches more namespaces than this.
  maxTargets: null
  # MAX_RESOURCES: the CRs that the syncer has memory for. One namespace gets half of what the others leave, or 100.
  maxResources: 4000
  # MAX_COPIES_PER_NAMESPACE: the most copies that the CRs of one namespace may have together.
  maxCopiesPerNamespace: null
  # AUTHORIZE_AUTHORS: a CR's author must have the rights to make its copies by hand.
  authorizeAuthors: true
  # REQUIRE_APPROVER_ROLE: only the verb approve, as in the role propagator-approver, can approve, accept and retry.
  requireApproverRole: false
  # REQUIRE_CONSENT: every source and target namespace must also agree, by annotation.
  requireConsent: false
  # PROTECT_COPIES: deny edits to managed copies.
  protectCopies: true

# BATCH_SIZE: the default for strategy.batchSize.
batchSize: 5
# EXCLUDED_NAMESPACES: names or globs that selectors and globs never reach.
excludedNamespaces: [kube-system, kube-public, kube-node-lease]
# ALLOWED_NAMESPACES: work, and hold rights, in these namespaces alone. They must exist. Empty means all.
allowedNamespaces: []
# WORKLOAD_RESTARTS: let the syncer restart Deployments, StatefulSets, DaemonSets and Argo Rollouts, for guarded rollouts.
workloadRestarts: false
# KUBELET_SYNC_SECONDS: how long the kubelet may take to update a volume. A workload that reloads bakes only after that.
kubeletSyncSeconds: 90
# INJECT_PULL_SECRETS: let the webhook add pull secrets to new pods, for SharedResources with imagePullSecret.
injectPullSecrets: false
# LOG_LEVEL
logLevel: info

compat:
  # COMPAT_ANNOTATIONS: follow the annotations of these tools: reflector, replicator, kubed, reloader.
  # reloader needs workloadRestarts.
  annotations: []
  reloader:
    # RELOADER_AUTO_RELOAD_ALL: treat every workload with no auto annotation as if it had one.
    autoReloadAll: false
  # COMPAT_SOURCE_NAMESPACES: names or globs. Annotations there may push to namespaces that have not consented.
  sourceNamespaces: []

# For the metrics of health gates.
prometheus:
  # PROMETHEUS_URL, such as http://prometheus.monitoring:9090.
  url: ""
  # PROMETHEUS_TOKEN_FILE: a bearer token, from a Secret in the release namespace.
  token:
    secretName: ""
    key: token
  # PROMETHEUS_HEADERS_FILE: a JSON map of headers to send, such as a tenant's, from a Secret there.
  headers:
    secretName: ""
    key: headers.json
  # PROMETHEUS_CA_FILE: the authorities to trust, from a Secret or a ConfigMap there. Neither means the public ones.
  ca:
    secretName: ""
    configMapName: ""
    key: ca.crt
  # METRIC_QUERIES: PromQL by name, in which ${namespace} is replaced. A CR can only pick one of these names.
  queries: {}

# UPSTREAMS: the clusters that this one may pull from, by name. `propagator upstream invite` prints an entry and its Secret.
upstreams: {}
  # staging:
  #   # A Secret in the release namespace, and its key with a kubeconfig. Only the syncer mounts it.
  #   secretName: propagator-upstream-staging
  #   key: kubeconfig
  #   # The outbox there.
  #   namespace: for-production
  #   # Names or globs of the namespaces here whose CRs may use it.
  #   allow: [shop-config]
  #   # Let a revocation there act as one here.
  #   followRevocations: false

certificates:
  # selfManaged, certManager or secret.
  mode: selfManaged
  selfManaged:
    # CERT_LIFETIME_SECONDS (90 days) and CA_LIFETIME_SECONDS (3 years). Each is renewed at two thirds of its life.
    lifetimeSeconds: 7776000
    caLifetimeSeconds: 94608000
  certManager:
    # The name and kind of an issuer that fills in ca.crt. Empty means a private CA that the chart sets up.
    issuerRef: {}
  secret:
    # A Secret in the release namespace, with tls.crt and tls.key for propagator-webhook.<namespace>.svc.
    name: ""
    # The key in it that the webhook publishes as caBundle. Empty means that you keep caBundle current yourself.
    caKey: ca.crt

webhook:
  # WEBHOOK_PORT
  port: 8443
  service:
    port: 443
  # For clusters whose API server cannot reach pod addresses.
  hostNetwork: false
  # SHUTDOWN_DELAY_SECONDS: keep serving after SIGTERM, until the Service has dropped the pod.
  shutdownDelaySeconds: 5
  # How long writes to a copy wait for a webhook that does not answer, before they pass.
  copyGuardTimeoutSeconds: 3

  replicas: 2
  # PROBE_PORT: /healthz, /readyz and /metrics.
  probePort: 8080
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  # An entry without a labelSelector gets one for these pods.
  topologySpreadConstraints:
    - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
    - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

syncer:
  # WORKERS: API requests in flight at once.
  workers: 64
  # RATE_LIMIT_QPS (0 means no limit) and BURST.
  rateLimitQps: 0
  burst: 100
  # RESYNC_SECONDS: for CRs without resyncPeriodSeconds; 0 means never.
  resyncSeconds: 3600
  # RETRY_BASE_MS and RETRY_MAX_MS: the first and the longest wait before a retry.
  retryBaseMs: 250
  retryMaxMs: 30000
  # MAX_CONCURRENT_RESTARTS: workloads that roll at once for Reloader's annotations.
  maxConcurrentRestarts: 20

  # One leads; the others stand by. The values from here on mean what they do for the webhook.
  replicas: 2
  probePort: 8080
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    # Enough for 50,000 copies, with room to spare.
    limits: {memory: 512Mi}
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  topologySpreadConstraints:
    - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
    - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  extraEnv: []

# Added to every object but the CRDs.
commonLabels: {}

# Together these meet the "restricted" Pod Security level. The user comes from the image, or from the platform.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

rbac:
  # Let the built-in view role read the three kinds, and edit and admin write them.
  aggregate: false

uninstallHook:
  # A post-delete Job that removes the finalizers from every CR. Without it, see docs/uninstall.md.
  enabled: true

networkPolicy:
  enabled: false
  # Who may call the webhook, who may scrape, and where the API server is. An empty list of peers means any address.
  admissionPeers: []
  metricsPeers: []
  apiServer:
    peers: []
    ports: [443, 6443]
  # Where the syncer reaches prometheus.url. No ports means the URL's; name the pods' port if their Service has another.
  prometheus:
    peers: []
    ports: []
  # Where the syncer reaches the API servers of `upstreams`. Their addresses are in Secrets, which the chart cannot read.
  upstreams:
    peers: []
    ports: [443, 6443]

monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    # The address of docs/alerts.md. Each alert's runbook_url is this with the alert's heading. Empty means no runbook_url.
    runbookUrl: ""
    labels: {}
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
