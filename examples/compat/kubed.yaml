# kubed's annotation: a copy is pushed to the namespaces with a label. Needs COMPAT_ANNOTATIONS=kubed.
apiVersion: v1
kind: Namespace
metadata: {name: demo-kubed}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-kubed-push
  labels: {demo: kubed}
  annotations:
    # Not needed if COMPAT_SOURCE_NAMESPACES lists demo-kubed.
    propagator.platform.dev/accept-from: demo-kubed
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
  namespace: demo-kubed
  annotations:
    kubed.appscode.com/sync: demo=kubed
data:
  HTTPS_PROXY: http://proxy.example.com:3128
