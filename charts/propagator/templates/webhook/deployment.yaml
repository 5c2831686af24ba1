{{- $webhook := .Values.webhook }}
{{- $env := dict
  "STRICT_SELECTOR_GUARD" .Values.guards.strictSelector
  "ENFORCE_SOURCE_IMMUTABILITY" .Values.guards.sourceImmutability
  "MAX_TARGETS" .Values.guards.maxTargets
  "MAX_RESOURCES" .Values.guards.maxResources
  "REQUIRE_APPROVER_ROLE" .Values.guards.requireApproverRole
  "PROTECT_COPIES" .Values.guards.protectCopies
  "WEBHOOK_PORT" $webhook.port
  "SHUTDOWN_DELAY_SECONDS" $webhook.shutdownDelaySeconds }}

{{- $secret := include "propagator.mountedSecret" . }}
{{- $volumes := dict }}
{{- if $secret }}
{{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" $secret)) }}
{{- $_ = set $env "TLS_CERT_FILE" "/tls/tls.crt" }}
{{- $_ = set $env "TLS_KEY_FILE" "/tls/tls.key" }}
{{- if include "propagator.publishesCaBundle" . }}
{{- $_ = set $env "TLS_CA_FILE" (print "/tls/" .Values.certificates.secret.caKey) }}
{{- end }}
{{- else }}
{{- $_ := set $env "CERT_LIFETIME_SECONDS" .Values.certificates.selfManaged.lifetimeSeconds }}
{{- $_ = set $env "CA_LIFETIME_SECONDS" .Values.certificates.selfManaged.caLifetimeSeconds }}
{{- end }}

{{- include "propagator.deployment" (dict
  "root" .
  "component" "webhook"
  "env" $env
  "ports" (dict "https" $webhook.port)
  "volumes" $volumes
  "drainSeconds" $webhook.shutdownDelaySeconds) }}
