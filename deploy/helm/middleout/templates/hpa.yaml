{{- if and (eq .Values.mode "shared") .Values.shared.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "middleout.metadata" (dict "root" .) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "middleout.fullname" . }}}
  minReplicas: {{ .Values.shared.replicas }}
  maxReplicas: {{ .Values.shared.autoscaling.maxReplicas }}
  metrics:
    {{- /* Of our container alone, so that an injected proxy doesn't dilute the figure. */}}
    - type: ContainerResource
      containerResource:
        container: middleout
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .Values.shared.autoscaling.targetCPUUtilization }}}
{{- end }}
