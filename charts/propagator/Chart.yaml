apiVersion: v2
name: propagator
description: Share Kubernetes Secrets and ConfigMaps across namespaces, with admission guards and rolling updates
type: application
version: 0.2.0
appVersion: 0.2.0
# Match conditions on webhooks are stable from 1.30. The "-0" admits vendors' versions, such as v1.30.4-eks-a737599.
kubeVersion: ">=1.30.0-0"
keywords: [secrets, configmaps, replication, admission-webhook]
