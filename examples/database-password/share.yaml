apiVersion: v1
kind: Namespace
metadata: {name: demo-ledger}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-ledger-staging
  labels: {ring: canary}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-ledger-live}
---
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: demo-ledger}
stringData: {PASSWORD: first}
---
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: db, namespace: demo-ledger}
spec:
  source: {kind: Secret, name: db}
  targets: [{namespace: demo-ledger-*}]
  strategy:
    type: rolling
    waves:
      - name: canary
        namespaceSelector:
          matchLabels: {ring: canary}
    restartWorkloads: true
    healthGate: {timeoutSeconds: 60}
