apiVersion: v1
kind: Namespace
metadata: {name: demo-certs}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-blog
  labels: {ingress: public}
---
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: wildcard, namespace: demo-certs}
spec:
  source: {kind: Secret, name: wildcard}
  namespaceSelector:
    matchLabels: {ingress: public}
  contentChecks:
    - {key: tls.crt, is: tlsPair}
  deletionPolicy: delete
