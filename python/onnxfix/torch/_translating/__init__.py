"""Run symbolics inside either exporter's translation to ONNX."""
