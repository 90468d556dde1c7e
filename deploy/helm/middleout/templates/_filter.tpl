{{/* What both providers tell Envoy. */}}

{{/* middleout routes a fallback with these, so a client's copies go before any route is matched. */}}
{{- define "middleout.routingHeaders" }}x-middle-out-model x-middle-out-backend{{ end }}

{{/*
Connections that turn over spread the load over workers that share a port. They also stay under
the 1,000 stream resets after which an Envoy in front of the processor drops a connection.
*/}}
{{- define "middleout.requestsPerConnection" }}100{{ end }}

{{/* Past Envoy's default of 1,024 at once, requests would go on unfitted. */}}
{{- define "middleout.circuitBreaker" }}50000{{ end }}

{{- define "middleout.bufferBytes" }}{{ int64 .Values.config.proxy.middle_out.max_body_bytes }}{{ end }}

{{- define "middleout.gatewayTargets" -}}
{{- range . }}
- {{ merge (dict "group" "gateway.networking.k8s.io") . | toJson }}
{{- end }}
{{- end }}

{{/* Ours, and the one that holds the tenant. */}}
{{- define "middleout.forwardedNamespaces" }}{{ .Values.config.tenant | default dict | dig "metadata" "" | default "" | splitList ":" | first | list "middleout" | compact | uniq | toJson }}{{ end }}
