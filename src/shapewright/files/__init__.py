"""Recognises a model file by its content and reads its structure, without its weights."""

from shapewright.files.document import Document
from shapewright.files.loading import load

__all__ = ["Document", "load"]
