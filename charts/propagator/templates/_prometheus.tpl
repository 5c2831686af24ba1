{{/* The `prometheus` values as JSON, with their defaults: `helm upgrade --reuse-values` can bring values that lack them. */}}
{{- define "propagator.prometheus" -}}
{{- $given := .Values.prometheus | default dict | deepCopy }}
{{- $prometheus := merge $given (dict "url" "" "token" (dict "key" "token") "headers" (dict "key" "headers.json") "ca" (dict "key" "ca.crt")) }}
{{- /* Helm leaves in a null that was set to remove a query. */}}
{{- $queries := dict }}
{{- range $name, $query := $prometheus.queries }}
{{- if $query }}
{{- $_ := set $queries $name $query }}
{{- end }}
{{- end }}
{{- if and (not $prometheus.url) (or $queries $prometheus.token.secretName $prometheus.headers.secretName $prometheus.ca.secretName $prometheus.ca.configMapName) }}
{{- fail "prometheus.queries, prometheus.token, prometheus.headers and prometheus.ca need prometheus.url; set it, or remove them" }}
{{- end }}
{{- if and $prometheus.ca.secretName $prometheus.ca.configMapName }}
{{- fail "set prometheus.ca.secretName or prometheus.ca.configMapName, not both" }}
{{- end }}
{{- set $prometheus "queries" $queries | toJson }}
{{- end }}

{{/* Takes a URL. */}}
{{- define "propagator.portOf" -}}
{{- $url := urlParse . }}
{{- regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary "443" "80") | atoi }}
{{- end }}
