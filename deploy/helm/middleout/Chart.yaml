apiVersion: v2
name: middleout
description: An Envoy external processor that makes chat requests fit the model's context window
type: application
version: 0.1.0
appVersion: 0.1.0
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [envoy, ext-proc, istio, envoy-gateway, llm]
