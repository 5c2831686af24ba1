apiVersion: v1
kind: Namespace
metadata: {name: demo-site}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-site-eu}
---
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: site, namespace: demo-site}
spec:
  source: {kind: ConfigMap, name: site} # kustomize adds the hash here,
  targets:
    - {namespace: demo-site-*, name: site} # and the copies keep this name.
