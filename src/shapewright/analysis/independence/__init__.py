"""Proves that the samples of a batch do not mix.

`edits.batch` also follows the batch through a graph, in order to rewrite it. This package only
reads, and shares no rule with that one, so that it is a check on what an edit has written.
"""
