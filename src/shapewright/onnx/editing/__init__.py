"""Edits of an ONNX model."""

from shapewright.onnx.editing.draft import OnnxDraft as Draft

__all__ = ["Draft"]
