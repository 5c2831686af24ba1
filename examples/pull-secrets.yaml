# Two registry logins become one Secret in every team's namespace, and new pods there use it without naming it.
# docs/recipes/pull-secrets.md walks through it.
apiVersion: v1
kind: Namespace
metadata: {name: demo-registries}
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-team-red}
---
apiVersion: v1
kind: Secret
metadata:
  name: main-registry
  namespace: demo-registries
  labels: {pull-secret: shared}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"registry.example.com": {"username": "puller", "password": "not-a-real-password"}}}'
---
apiVersion: v1
kind: Secret
metadata:
  name: vendor-registry
  namespace: demo-registries
  labels: {pull-secret: shared}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"vendor.example.org": {"username": "customer", "password": "nor-is-this"}}}'
---
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: registries, namespace: demo-registries}
spec:
  sources:
    - as: logins
      kind: Secret
      selector:
        matchLabels: {pull-secret: shared}
  output:
    kind: Secret
    name: registries
    type: kubernetes.io/dockerconfigjson
    data:
      - key: .dockerconfigjson
        dockerConfig: {from: [logins]}
  targets:
    - namespace: demo-team-* # "*" is every namespace.
  imagePullSecret:
    serviceAccounts: ["*"]
  deletionPolicy: delete
