apiVersion: v1
kind: Namespace
metadata: {name: demo-flags}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-flags-staging
  labels: {demo: flags, ring: canary}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-flags-live
  labels: {demo: flags, ring: production}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flags, namespace: demo-flags}
data: {newCheckout: "off"}
---
apiVersion: platform.example.com/v1alpha1
kind: ConfigPropagation
metadata: {name: flags, namespace: demo-flags}
spec:
  sourceRef: {namespace: demo-flags, name: flags}
  namespaceSelector:
    matchLabels: {demo: flags}
  strategy:
    waves:
      - name: staging
        namespaceSelector:
          matchLabels: {ring: canary}
      - name: production
        namespaceSelector:
          matchLabels: {ring: production}
        requireApproval: true
