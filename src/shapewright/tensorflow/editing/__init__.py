"""Edits of a TensorFlow model."""

from shapewright.tensorflow.editing.draft import TensorFlowDraft as Draft

__all__ = ["Draft"]
