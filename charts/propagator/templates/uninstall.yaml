{{- define "propagator.uninstall.hook" -}}
helm.sh/hook: post-delete
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- define "propagator.uninstall.rules" }}
{{- range include "propagator.kinds" . | fromYamlArray }}
{{- if .finalizer }}
- apiGroups: [{{ .group }}]
  resources: [{{ .resource }}]
  verbs: [get, list, patch]
{{- end }}
{{- end }}
{{- end }}

{{- /* `helm upgrade --reuse-values` can bring values that lack this key. */}}
{{- if dig "enabled" true (.Values.uninstallHook | default dict) }}
{{- $self := list . "uninstall" }}
{{- $hook := include "propagator.uninstall.hook" . | fromYaml -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "propagator.metadata" $self | nindent 2 }}
  annotations: {{- toYaml $hook | nindent 4 }}

{{- include "propagator.grant" (dict
  "root" . "component" "uninstall" "annotations" $hook "rules" (include "propagator.uninstall.rules" .)) }}
---
# With no syncer left, a finalizer on a CR would block the deletion of its namespace. This runs after the syncer has
# lost its rights, so that it cannot put them back.
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "propagator.metadata" $self | nindent 2 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "propagator.labels" (append $self .Values.syncer.podLabels) | nindent 8 }}
      {{- with .Values.syncer.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "propagator.pod" (append $self .Values.syncer) | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "propagator.container" (list . "remove-finalizers" .Values.syncer) | nindent 10 }}
          {{- with .Values.syncer.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
{{- end }}
