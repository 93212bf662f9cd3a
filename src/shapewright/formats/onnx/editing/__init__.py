"""Translates between ONNX models and the editor's neutral passes."""

from shapewright.formats.onnx.editing.editor import OnnxEditor as Editor

__all__ = ["Editor"]
