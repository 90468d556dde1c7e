{{- if and .Values.enabled (eq .Values.provider "istio") }}
{{- $istio := .Values.istio }}
{{- $isShared := eq .Values.mode "shared" }}
{{- $port := include "middleout.grpcPort" . }}
{{- $host := printf "%s.%s.svc.%s" (include "middleout.fullname" .) .Release.Namespace $istio.clusterDomain }}
{{- $cluster := $isShared | ternary (printf "outbound|%s||%s" $port $host) "middleout" }}
{{- $responseHeaders := list "x-continuum-middle-out" "x-middle-out-steps" "x-middle-out-fallback" }}
{{- $onPort := empty $istio.port | ternary (dict) (dict "portNumber" $istio.port) }}
{{- $manager := dict "name" "envoy.filters.network.http_connection_manager" }}
{{- $listener := merge (dict "filterChain" (dict "filter" $manager)) $onPort }}
{{- $before := dict "filterChain" (dict "filter" (dict "subFilter" (dict "name" $istio.insertBefore))) }}
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {{- include "middleout.metadata" (dict "root" . "namespace" .Values.filter.namespace) | nindent 2 }}
spec:
  workloadSelector:
    labels: {{- toYaml $istio.workloadLabels | nindent 6 }}
  priority: {{ int $istio.priority }}
  configPatches:
    # Remove a client's copies of the headers that route a fallback, before any route is matched.
    - applyTo: NETWORK_FILTER
      match: {context: {{ $istio.context }}, listener: {{ toJson $listener }}}
      patch:
        operation: MERGE
        value:
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
            early_header_mutation_extensions:
              - name: middleout.routing
                typed_config:
                  "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                  mutations:
                    {{- range include "middleout.routingHeaders" . | splitList " " }}
                    - remove: {{ . }}
                    {{- end }}

    # Write the response headers from metadata. Standing first, this also sees Envoy's own errors.
    - applyTo: HTTP_FILTER
      match: {context: {{ $istio.context }}, listener: {{ toJson $listener }}}
      patch:
        operation: INSERT_FIRST
        value:
          name: middleout.headers
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            mutations:
              response_mutations:
                {{- range $responseHeaders }}
                - remove: {{ . }}
                - append: {header: {key: {{ . }}, value: "%DYNAMIC_METADATA(middleout:{{ . }})%"}}
                {{- end }}

    # The processor. InferencePool routes would override a filter called envoy.filters.http.ext_proc.
    - applyTo: HTTP_FILTER
      match: {context: {{ $istio.context }}, listener: {{ merge $before $listener | toJson }}}
      patch:
        operation: INSERT_BEFORE
        value:
          name: middleout
          disabled: true
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
            stat_prefix: middleout
            grpc_service:
              # The default authority is the cluster's name, and Istio's aren't valid hosts.
              envoy_grpc: {cluster_name: {{ quote $cluster }}, authority: {{ $host }}}
              initial_metadata:
                - {key: x-middleout-signal, value: metadata}
                - {key: x-middleout-buffered, value: "%REQ(content-length)%"}
                - {key: x-middleout-max-wait, value: "125"}
            processing_mode:
              request_header_mode: SEND
              request_body_mode: BUFFERED_PARTIAL
              response_header_mode: SKIP
            failure_mode_allow: true
            message_timeout: {{ .Values.filter.messageTimeoutSeconds }}s
            max_message_timeout: 125s
            allow_content_length_header: true
            metadata_options:
              forwarding_namespaces: {untyped: {{ include "middleout.forwardedNamespaces" . }} }
              receiving_namespaces: {untyped: [middleout]}
    {{- range $route := $istio.routes | default (list (dict)) }}

    # Turn it on, with a buffer that holds a whole body.
    - applyTo: HTTP_ROUTE
      match:
        context: {{ $istio.context }}
        routeConfiguration: {{ merge (dict "vhost" (dict "route" (pick $route "name"))) $onPort | toJson }}
      patch:
        operation: MERGE
        value:
          request_body_buffer_limit: {{ include "middleout.bufferBytes" $ }}
          typed_per_filter_config:
            middleout:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute
              {{- if $route }}
              overrides:
                grpc_initial_metadata:
                  - {key: x-middleout-route, value: {{ quote $route.name }}}
                  {{- with $route.backends }}
                  - {key: x-middleout-backends, value: {{ join "," . | quote }}}
                  {{- end }}
              {{- else }}
              overrides: {}
              {{- end }}
    {{- end }}

    - applyTo: CLUSTER
      {{- if $isShared }}
      # Istio's own cluster for the Service brings the endpoints and the mesh's mTLS.
      match:
        cluster: {name: {{ quote $cluster }}}
      patch:
        operation: MERGE
        value:
      {{- else }}
      patch:
        operation: ADD
        value:
          name: {{ $cluster }}
          connect_timeout: 0.25s
          load_assignment:
            cluster_name: {{ $cluster }}
            endpoints:
              - lb_endpoints:
                  {{- range include "middleout.sockets" . | splitList " " | compact }}
                  - endpoint: {address: {pipe: {path: {{ . }}}}}
                  {{- else }}
                  - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: {{ $port }}}}}
                  {{- end }}
      {{- end }}
          typed_extension_protocol_options:
            envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
              "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
              explicit_http_config: {http2_protocol_options: {}}
              common_http_protocol_options:
                max_requests_per_connection: {{ include "middleout.requestsPerConnection" . }}
          circuit_breakers:
            thresholds:
              - max_requests: {{ include "middleout.circuitBreaker" . }}
                max_pending_requests: {{ include "middleout.circuitBreaker" . }}
          # Until it is taken out, a frozen processor costs each request the message timeout.
          health_checks:
            - grpc_health_check: {authority: {{ $host }}}
              interval: 2s
              no_traffic_interval: 2s
              timeout: 3s
              unhealthy_threshold: 2
              healthy_threshold: 1
          ignore_health_on_host_removal: true
          # With none healthy, go on unfitted at once instead of trying them anyway.
          common_lb_config: {healthy_panic_threshold: {value: 0}}
{{- end }}
