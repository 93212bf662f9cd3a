"""Runs models in the real runtime, to hold inferred shapes and edits against it."""
