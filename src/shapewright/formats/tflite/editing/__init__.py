"""Translates between a TFLite model and the neutral passes."""
