# A trust bundle that goes to a canary first, and keeps a replaced CA for a while. docs/recipes/ca-rotation.md rotates it.
apiVersion: v1
kind: Namespace
metadata: {name: demo-pki}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-payments-staging
  labels: {demo: payments, ring: canary}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-payments-live
  labels: {demo: payments}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: root-ca
  namespace: demo-pki
  labels: {trust: internal}
data:
  # Demo Root 1. Its private key was never kept.
  ca.crt: |
    -----BEGIN CERTIFICATE-----
    MIIBczCCARigAwIBAgIUcrOA7SDaQM5RxhqCBM8YQ2iLVAQwCgYIKoZIzj0EAwIw
    FjEUMBIGA1UEAwwLRGVtbyBSb290IDEwIBcNMjYxMjI5MDQxNzM3WhgPMjEyNjEy
    MDUwNDE3MzdaMBYxFDASBgNVBAMMC0RlbW8gUm9vdCAxMFkwEwYHKoZIzj0CAQYI
    KoZIzj0DAQcDQgAExUJZ3gCNi9rmOYZ+nwDzW3C8edRtZjO6Dtdj7gR2v50IT1vP
    GLG9eBTksI62h9X1xBJElb0aok5tIa9v9O77iqNCMEAwDwYDVR0TAQH/BAUwAwEB
    /zAOBgNVHQ8BAf8EBAMCAgQwHQYDVR0OBBYEFMUd8xB1INg0ODfAlg6u0v0lli4U
    MAoGCCqGSM49BAMCA0kAMEYCIQCf3VBraGT4UCcB6W0aTbmAhGIF7jFOXpNeuj+L
    PvkEHAIhAMYXuNHF+HlilxLg5+tS/H4giPXou+jjzuvz9UG7C+yR
    -----END CERTIFICATE-----
---
apiVersion: platform.platform.dev/v1alpha1
kind: SharedResource
metadata: {name: trust, namespace: demo-pki}
spec:
  sources:
    - as: roots
      kind: ConfigMap
      selector:
        matchLabels: {trust: internal}
  output:
    kind: ConfigMap
    name: trust
    data:
      # A minute is for the demo. Allow as long as a certificate from the old CA can be in use.
      - key: ca.crt
        certificates: {from: [roots], retainSeconds: 60}
      - key: truststore.p12
        certificates: {from: [roots], retainSeconds: 60, format: pkcs12}
  namespaceSelector:
    matchLabels: {demo: payments}
  strategy:
    type: rolling
    waves:
      - name: canary
        namespaceSelector:
          matchLabels: {ring: canary}
    restartWorkloads: true
    healthGate: {timeoutSeconds: 60}
