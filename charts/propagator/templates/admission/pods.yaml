{{- if .Values.injectPullSecrets }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "propagator.admission.metadata" (list . "propagator-pods" dict) | nindent 2 }}
webhooks:
  - name: pods.propagator.platform.dev
    timeoutSeconds: 2
    {{- include "propagator.admission.client" (list . "/pods") | nindent 4 }}
    # A pod without its pull secret is better than no pod.
    failurePolicy: Ignore
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    namespaceSelector:
      matchExpressions:
        # The webhook's own pods must never wait for it.
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}
        {{- with .Values.allowedNamespaces }}
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
        {{- end }}
{{- end }}
