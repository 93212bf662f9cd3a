"""Frees sizes within a sample: describe, solve, answer, patch."""
