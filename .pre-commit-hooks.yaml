# docs/pre-commit.md describes these. onnxfix works on the files in parallel by itself, so one
# process gives one report, in order. `types: [file]` leaves out symbolic links.
- id: onnxfix-check
  name: onnxfix check
  description: List what is wrong with ONNX models.
  entry: onnxfix check
  language: python
  files: (?i)\.onnx$
  types: [file]
  require_serial: true
- id: onnxfix-fix
  name: onnxfix fix
  description: Rewrite the ONNX models that have a fixable finding, and leave the others alone.
  entry: onnxfix fix --hook
  language: python
  files: (?i)\.onnx$
  types: [file]
  require_serial: true
