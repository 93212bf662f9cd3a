"""Translates between TensorFlow models and the editor's neutral passes."""
