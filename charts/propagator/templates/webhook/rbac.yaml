{{- define "propagator.webhook.clusterRules" }}
{{- $verbs := list "get" "list" "watch" }}
{{- if include "propagator.publishesCaBundle" . }}
{{- $verbs = append $verbs "patch" }}
{{- end }}
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get, list, watch]
{{- range include "propagator.kinds" . | fromYamlArray }}
# To count CRs for guards.maxResources, and their copies for guards.maxCopiesPerNamespace.
- apiGroups: [{{ .group }}]
  resources: [{{ .resource }}]
  verbs: [list]
{{- end }}
# To know which pull secrets a pod gets.
- apiGroups: [platform.platform.dev]
  resources: [sharedresources]
  verbs: [get, watch]
# To see whether a pod's account forbids a pull secret that it does not list.
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [propagator-defaults, propagator-pods]
  verbs: {{ toJson $verbs }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [propagator-specs, propagator-copies]
  verbs: {{ toJson $verbs }}
{{- end }}

{{- define "propagator.webhook.certificateRules" }}
# Limited to a name, "create" allows only a server-side apply of that Secret.
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [propagator-webhook-tls]
  verbs: [get, list, watch, create, update, patch]
{{- end }}

{{- $webhook := dict "root" . "component" "webhook" -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "propagator.metadata" (list . "webhook") | nindent 2 }}

{{- include "propagator.grant" (merge (dict "rules" (include "propagator.webhook.clusterRules" .)) $webhook) }}

{{- if eq .Values.certificates.mode "selfManaged" }}
{{- $rules := include "propagator.webhook.certificateRules" . }}
{{- include "propagator.grant" (merge (dict "namespace" .Release.Namespace "rules" $rules) $webhook) }}
{{- end }}
