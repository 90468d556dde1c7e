{{- /* A chart can't edit another's pod, so it publishes the strategic merge patch that does. */}}
{{- if eq .Values.mode "sidecar" }}
{{- $istio := eq .Values.provider "istio" }}
{{- $socket := include "middleout.socket" . }}
{{- $isInjected := and $istio (ne .Values.istio.context "GATEWAY") }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "middleout.metadata" (dict "root" . "suffix" "sidecar") | nindent 2 }}
data:
  patch.yaml: |
    spec:
      template:
        metadata:
          labels: {{- include "middleout.selector" (list . "processor") | nindent 12 }}
          annotations:
            {{- include "middleout.restartAnnotation" . | nindent 12 }}
            {{- if and $socket $isInjected }}
            sidecar.istio.io/userVolumeMount: {{ dict "middleout-socket" (dict "mountPath" (dir $socket)) | toJson | squote }}
            {{- end }}
        spec:
          {{- with include "middleout.pullSecrets" . }}
          {{- . | nindent 10 }}
          {{- end }}
          initContainers:
            {{- /* No readiness probe: a slow processor must not take its proxy out of service. */}}
            - {{ include "middleout.processor" . | indent 14 | trim }}
              restartPolicy: Always
          {{- if and $socket (not $isInjected) }}
          containers:
            - name: {{ .Values.sidecar.proxyContainer | default (ternary "istio-proxy" "envoy" $istio) }}
              volumeMounts:
                - {name: middleout-socket, mountPath: {{ dir $socket }}}
          {{- end }}
          volumes: {{- include "middleout.volumes" . | nindent 12 }}
{{- end }}
