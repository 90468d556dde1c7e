{{- if eq .Values.mode "shared" }}
{{- $selector := include "middleout.selector" (list . "processor") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "middleout.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- if not .Values.shared.autoscaling.enabled }}
  replicas: {{ .Values.shared.replicas }}
  {{- end }}
  {{- /* Proxies must have found a new pod before an old one goes. */}}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- include "middleout.podLabels" (list . "processor") | nindent 8 }}
      annotations:
        {{- include "middleout.restartAnnotation" . | nindent 8 }}
        {{- $annotations := deepCopy .Values.pod.annotations }}
        {{- if eq .Values.provider "istio" }}
        {{- /* An injected proxy would stop after 5 s, in the middle of the drain. */}}
        {{- $proxy := printf "terminationDrainDuration: %ds" (add .Values.config.listen.drain_seconds 5) }}
        {{- $_ := merge $annotations (dict "proxy.istio.io/config" $proxy) }}
        {{- end }}
        {{- with $annotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "middleout.podSettings" . | nindent 6 }}
      {{- /* After the drain, open streams get 5 s, and a supervisor waits 5 s more. */}}
      terminationGracePeriodSeconds: {{ add .Values.config.listen.drain_seconds 15 }}
      {{- with .Values.shared.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - {{ include "middleout.processor" . | indent 10 | trim }}
          readinessProbe:
            httpGet: {path: /readyz, port: middleout-admin}
            periodSeconds: 3
            timeoutSeconds: 3
      volumes: {{- include "middleout.volumes" . | nindent 8 }}
{{- end }}
