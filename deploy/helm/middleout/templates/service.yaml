{{- $selector := include "middleout.selector" (list . "processor") -}}
apiVersion: v1
kind: Service
metadata: {{- include "middleout.metadata" (dict "root" . "labels" (fromYaml $selector)) | nindent 2 }}
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - {name: admin, appProtocol: http, port: {{ include "middleout.adminPort" . }}, targetPort: middleout-admin}
    {{- if eq .Values.mode "shared" }}
    {{- with include "middleout.retrievePort" . }}
    - {name: retrieve, appProtocol: http, port: {{ . }}}
    {{- end }}
    - {name: grpc, appProtocol: grpc, port: {{ include "middleout.grpcPort" . }}, targetPort: middleout-grpc}
    {{- end }}
