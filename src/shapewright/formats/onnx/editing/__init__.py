"""Translates between ONNX models and the editor's neutral passes."""
