"""Edits of a model's sizes, as far as they are the same in every format."""
