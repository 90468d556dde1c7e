{{- if and (eq .Values.mode "shared") .Values.shared.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "middleout.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.shared.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "middleout.selector" (list . "processor") | nindent 6 }}
{{- end }}
