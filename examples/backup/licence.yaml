apiVersion: v1
kind: Namespace
metadata: {name: demo-licences}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-reports}
---
apiVersion: v1
kind: Secret
metadata: {name: licence, namespace: demo-licences}
stringData: {key: first}
---
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: licence, namespace: demo-licences}
spec:
  source: {kind: Secret, name: licence}
  targets: [{namespace: demo-reports}]
  revisionHistoryLimit: 3
