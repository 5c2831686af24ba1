apiVersion: v1
kind: Namespace
metadata: {name: demo-search}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-search-staging
  labels: {demo: search, ring: canary}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-search-live
  labels: {demo: search, ring: production}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: search, namespace: demo-search}
data: {timeoutMs: "500"}
---
apiVersion: platform.example.com/v1alpha1
kind: ConfigPropagation
metadata: {name: search, namespace: demo-search}
spec:
  sourceRef: {namespace: demo-search, name: search}
  namespaceSelector:
    matchLabels: {demo: search}
  strategy:
    waves:
      - name: canary
        namespaceSelector:
          matchLabels: {ring: canary}
      - name: production
        namespaceSelector:
          matchLabels: {ring: production}
        requireApproval: true
    windows:  # together, these two are always open
      - {start: "06:00", end: "18:00", timeZone: Europe/Berlin}
      - {start: "18:00", end: "06:00", timeZone: Europe/Berlin}
    restartWorkloads: true
    healthGate:
      bakeSeconds: 15
      metrics:
        - {name: error-rate, max: 0.05}
