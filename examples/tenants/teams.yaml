apiVersion: v1
kind: Namespace
metadata: {name: demo-maps}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-routes
  annotations:
    propagator.platform.dev/accept-from: demo-maps
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-ads}
---
apiVersion: v1
kind: Secret
metadata: {name: maps-key, namespace: demo-maps}
stringData: {key: not-a-real-key}
---
# The maps team pushes its key to two teams. Only demo-routes has agreed.
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: maps-key, namespace: demo-maps}
spec:
  source: {kind: Secret, name: maps-key}
  targets:
    - namespace: demo-routes
    - {namespace: demo-ads, name: offered-key}
---
# The ads team pulls the key. Its owner has not agreed.
apiVersion: secret.bebit.com/v1alpha1
kind: SecretMirror
metadata: {name: maps-key, namespace: demo-ads}
spec:
  fromNamespace: demo-maps
