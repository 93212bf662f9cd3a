"""Edits of a TensorFlow model."""

from shapewright.formats.tensorflow.editing.editor import TensorFlowEditor as Editor

__all__ = ["Editor"]
