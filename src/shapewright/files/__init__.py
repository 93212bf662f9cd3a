"""Reads a model file's structure without its weights, and writes it back with them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shapewright.formats.protobuf.document import Document
from shapewright.formats.protobuf.loading import load

if TYPE_CHECKING:
    from shapewright.files.streams import is_stdout
    from shapewright.formats.protobuf.writing import write, write_page

__all__ = ["Document", "is_stdout", "load", "write", "write_page"]

# Reading does not pay for the start-up of writing.
_MODULES = {"is_stdout": "streams", "write": "writing", "write_page": "writing"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
