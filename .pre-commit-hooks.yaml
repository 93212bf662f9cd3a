- id: shapewright
  name: shapewright check
  description: Finds models that never run, false declarations and pinned sizes.
  entry: shapewright check
  language: python
  files: (\.onnx|\.tflite|(^|/)saved_model\.pb)$
