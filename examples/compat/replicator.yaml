# kubernetes-replicator's annotations: one copy is pushed, and a stub pulls another and keeps its own key.
# Needs COMPAT_ANNOTATIONS=replicator.
apiVersion: v1
kind: Namespace
metadata: {name: demo-replicator}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-replicator-push
  annotations:
    # Not needed if COMPAT_SOURCE_NAMESPACES lists demo-replicator.
    propagator.platform.dev/accept-from: demo-replicator
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-replicator-pull}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-settings
  namespace: demo-replicator-pull
  annotations:
    replicator.v1.mittwald.de/replicate-from: demo-replicator/endpoints
data:
  theme: dark
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: endpoints
  namespace: demo-replicator
  annotations:
    replicator.v1.mittwald.de/replicate-to: demo-replicator-push
    replicator.v1.mittwald.de/replication-allowed: "true"
    replicator.v1.mittwald.de/replication-allowed-namespaces: demo-replicator-pull
data:
  search: https://search.example.com
