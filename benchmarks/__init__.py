"""Benchmarks of onnxfix beside its peers. docs/benchmarks.md describes them."""
