{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "middleout.metadata" (dict "root" . "labels" $monitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "middleout.selector" (list . "processor") | nindent 6 }}
  endpoints:
    - {port: admin, path: /metrics, interval: {{ $monitor.interval }}}
{{- end }}
