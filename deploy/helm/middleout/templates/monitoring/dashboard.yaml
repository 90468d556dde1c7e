{{- $dashboard := .Values.monitoring.dashboard }}
{{- if $dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "middleout.metadata" (dict "root" . "suffix" "dashboard" "labels" $dashboard.labels) | nindent 2 }}
data:
  middleout.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
