{{- if and (eq .Values.mode "shared") .Values.shared.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "middleout.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "middleout.selector" (list . "processor") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ include "middleout.grpcPort" . }}}{{ with include "middleout.retrievePort" . }}, {port: {{ . }}}{{ end }}]
      from: {{- toYaml .Values.shared.networkPolicy.proxies | nindent 8 }}
    - ports: [{port: {{ include "middleout.adminPort" . }}}]
      from:
        - podSelector:
            matchLabels: {{- include "middleout.selector" (list . "test") | nindent 14 }}
        {{- with .Values.shared.networkPolicy.monitoring }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
