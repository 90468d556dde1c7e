{{- include "middleout.validate" . -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "middleout.metadata" (dict "root" .) | nindent 2 }}
data:
  config.yaml: | {{- include "middleout.config" . | nindent 4 }}
