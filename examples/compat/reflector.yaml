# Reflector's annotations: one copy is pushed, and a stub pulls another. Needs COMPAT_ANNOTATIONS=reflector.
apiVersion: v1
kind: Namespace
metadata: {name: demo-reflector}
---
apiVersion: v1
kind: Namespace
metadata:
  name: demo-reflector-push
  annotations:
    # Not needed if COMPAT_SOURCE_NAMESPACES lists demo-reflector.
    propagator.platform.dev/accept-from: demo-reflector
---
apiVersion: v1
kind: Namespace
metadata: {name: demo-reflector-pull}
---
apiVersion: v1
kind: Secret
metadata:
  name: mail-login
  namespace: demo-reflector-pull
  annotations:
    reflector.v1.k8s.emberstack.com/reflects: demo-reflector/smtp
---
apiVersion: v1
kind: Secret
metadata:
  name: smtp
  namespace: demo-reflector
  annotations:
    reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
    reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces: demo-reflector-.*
    reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
    reflector.v1.k8s.emberstack.com/reflection-auto-namespaces: demo-reflector-push
stringData:
  password: not-a-real-password
