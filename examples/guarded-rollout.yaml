# A change of demo-releases/checkout goes to the canary first. Workloads that use it are restarted, and must stay healthy
# for 30 s. If one gets no new pod ready within a minute, the change is undone. docs/rollouts.md walks through it.
apiVersion: v1
kind: Namespace
metadata:
  name: demo-releases
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-checkout-staging
  labels: {demo: checkout, ring: canary}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-checkout-eu
  labels: {demo: checkout}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-checkout-us
  labels: {demo: checkout}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: checkout
  namespace: demo-releases
data:
  timeout: 5s
---
apiVersion: platform.example.com/v1alpha1
kind: ConfigPropagation
metadata:
  name: checkout
  namespace: demo-releases
spec:
  sourceRef: {namespace: demo-releases, name: checkout}
  namespaceSelector:
    matchLabels: {demo: checkout}
  strategy:
    batchSize: 1
    waves:
      - name: canary
        namespaceSelector:
          matchLabels: {ring: canary}
    restartWorkloads: true
    healthGate: {timeoutSeconds: 60}
