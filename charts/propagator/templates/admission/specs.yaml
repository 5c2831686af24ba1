{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" -}}
# Outlives an uninstall, with the CRDs: a later syncer trusts stored CRs, so none may get in unchecked meanwhile.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "propagator.admission.metadata" (list . "propagator-specs" $keep) | nindent 2 }}
webhooks:
  - name: specs.propagator.platform.dev
    # The author check makes access reviews for up to 1,000 named targets.
    timeoutSeconds: 30
    {{- include "propagator.admission.client" (list . "/validate") | nindent 4 }}
    {{- include "propagator.admission.specChanges" . | nindent 4 }}
