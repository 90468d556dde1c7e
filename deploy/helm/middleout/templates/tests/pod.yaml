apiVersion: v1
kind: Pod
metadata:
  {{- $labels := include "middleout.podLabels" (list . "test") | fromYaml }}
  {{- include "middleout.metadata" (dict "root" . "suffix" "test" "labels" $labels) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
    {{- with .Values.pod.annotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- include "middleout.podSettings" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "middleout.image" . | nindent 6 }}
      command:
        - python
        - -c
        - | {{- .Files.Get "files/check_release.py" | nindent 10 }}
      args: ["http://{{ include "middleout.fullname" . }}:{{ include "middleout.adminPort" . }}"]
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {memory: 128Mi}
