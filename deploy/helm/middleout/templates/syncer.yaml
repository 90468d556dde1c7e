{{- if .Values.syncer.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "middleout.metadata" (dict "root" . "suffix" "syncer") | nindent 2 }}
spec:
  {{- /* One is enough: while it is away, the processors keep the last limits. */}}
  replicas: 1
  selector:
    matchLabels: {{- include "middleout.selector" (list . "syncer") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "middleout.podLabels" (list . "syncer") | nindent 8 }}
      annotations: {{- toYaml .Values.pod.annotations | nindent 8 }}
    spec:
      {{- include "middleout.podSettings" . | nindent 6 }}
      containers:
        - name: syncer
          args: [limits, sync]
          {{- include "middleout.runtime" . | nindent 10 }}
          resources: {{- toYaml .Values.syncer.resources | nindent 12 }}
      volumes: {{- include "middleout.volumes" . | nindent 8 }}
{{- end }}
