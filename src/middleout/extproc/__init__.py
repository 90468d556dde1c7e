"""Envoy's ext_proc protocol: one stream's state machine, and the gRPC server round it."""
