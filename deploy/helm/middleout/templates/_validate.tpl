{{/* Values that the schema allows one by one, but that together would quietly fit nothing. */}}
{{- define "middleout.validate" -}}
{{- $v := .Values -}}
{{- $istio := eq $v.provider "istio" -}}
{{- $gateway := eq $v.provider "envoy-gateway" -}}
{{- $clients := $v.envoyGateway.clientTrafficPolicy -}}
{{- if and $v.enabled $istio (not $v.istio.workloadLabels) -}}
{{- fail "istio.workloadLabels: name the pods whose proxy gets the filter" -}}
{{- end -}}
{{- if and $istio $v.tls.secretName -}}
{{- fail "tls.secretName: leave it empty under Istio, whose own mTLS covers the connection" -}}
{{- end -}}
{{- if and $v.tls.requireClientCertificate (not $v.tls.secretName) -}}
{{- fail "tls.requireClientCertificate: it needs tls.secretName" -}}
{{- end -}}
{{- if and $v.enabled $gateway (not $v.envoyGateway.targetRefs) -}}
{{- fail "envoyGateway.targetRefs: name the HTTPRoutes or Gateways to fit" -}}
{{- end -}}
{{- if and $v.enabled $gateway $clients.enabled (not $clients.targetRefs) -}}
{{- fail "envoyGateway.clientTrafficPolicy.targetRefs: name the Gateways, or bodies over 32 KiB go on unfitted" -}}
{{- end -}}
{{- if and $gateway (eq $v.mode "sidecar") (eq $v.sidecar.transport "tcp") -}}
{{- fail "sidecar.transport: use unix, because Envoy Gateway refuses a loopback backend" -}}
{{- end -}}
{{- if and $v.shared.networkPolicy.enabled (not $v.shared.networkPolicy.proxies) -}}
{{- fail "shared.networkPolicy.proxies: name the proxies that may reach the processor" -}}
{{- end -}}
{{- /* A sidecar's replicas are its proxy's, which we can't count. */ -}}
{{- $several := or (ne $v.mode "shared") (gt (int $v.shared.replicas) 1) $v.shared.autoscaling.enabled -}}
{{- $apart := and $several (not (regexMatch "^(rediss?|unix)://" ($v.config.store | default dict | dig "url" "" | toString))) -}}
{{- if and $apart (include "middleout.hasToken" (list . "ADMIN_TOKEN")) -}}
{{- fail "config.store.url: a change through the admin API would reach only one replica; name a Valkey, or give only MIDDLEOUT_ADMIN_READ_TOKEN" -}}
{{- end -}}
{{- if and $apart $v.config.listen.retrieve -}}
{{- fail "config.store.url: a block would be found on only one replica; name a Valkey" -}}
{{- end -}}
{{- with $v.config.listen.retrieve -}}
{{- if not (or (hasPrefix "127.0.0.1:" .) (and (eq $v.mode "shared") $v.shared.networkPolicy.enabled)) -}}
{{- fail "config.listen.retrieve: it trusts the tenant's header, so enable shared.networkPolicy, or in a sidecar use 127.0.0.1" -}}
{{- end -}}
{{- end -}}
{{- if and $v.syncer.enabled (not (dig "limits" "cache" nil $v.config)) -}}
{{- fail "config.limits.cache: the syncer needs its url, to publish there" -}}
{{- end -}}
{{- end }}
