"""Settles questions by other exports of the same source, at other sizes."""
