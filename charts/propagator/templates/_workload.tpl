{{/*
Takes a dict of variables. Numbers go through toJson, because Helm would print a million as 1e+06. Each $ is doubled,
because Kubernetes expands $(NAME) in a value, and turns $$ into $.
*/}}
{{- define "propagator.env" -}}
{{- range $name, $value := . }}
{{- if kindIs "slice" $value }}
{{- $value = join "," $value }}
{{- end }}
{{- if not (has $value (list nil "")) }}
- name: {{ $name }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* Where and as whom a pod runs. Takes (list $ component settings). */}}
{{- define "propagator.pod" -}}
{{- $ := first . -}}
serviceAccountName: propagator-{{ index . 1 }}
enableServiceLinks: false
securityContext: {{- toYaml $.Values.podSecurityContext | nindent 2 }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes (list $ command settings). */}}
{{- define "propagator.container" -}}
{{- $ := first . -}}
name: {{ index . 1 }}
{{- with $.Values.image }}
{{- $version := empty .digest | ternary (print ":" (.tag | default $.Chart.AppVersion)) (print "@" .digest) }}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
args: [{{ index . 1 }}]
securityContext: {{- toYaml $.Values.securityContext | nindent 2 }}
resources: {{- toYaml (last .).resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
