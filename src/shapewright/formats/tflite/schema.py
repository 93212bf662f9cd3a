"""TFLite's tables as immutable values. `make schemas` writes their layouts to `schema.txt`."""

from __future__ import annotations

import json
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from shapewright.errors import ModelError
from shapewright.packaged import packaged

IDENTIFIER = b"TFL3"
# Tables that point at bytes after the flatbuffer, by the fields with their offset and size.
OUTSIDE = {
    "Buffer": ("offset", "size"),
    "Operator": ("large_custom_options_offset", "large_custom_options_size"),
}


class Span(NamedTuple):
    """The elements of a vector that is left in the file."""

    offset: int
    length: int  # in bytes


class Field(NamedTuple):
    name: str
    slot: int
    # A code of `struct`, "s" for text, or a table's name. "[" starts a vector, and "|" a union.
    type: str


class Table:
    """A field that the file leaves out has its default: () for a vector, and "" for text."""

    kind: ClassVar[str] = ""
    layout: ClassVar[tuple[Field, ...]] = ()
    slot_count: ClassVar[int] = 0
    defaults: ClassVar[dict[str, Any]] = {}
    foreign_at: int | None = None  # its place in the file, if it has more than the schema knows

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __init__(self, **fields: Any) -> None:
        self.__dict__ = fields

    def replace(self, **fields: Any) -> Table:
        """None leaves a field out."""
        new = {name: value for name, value in {**vars(self), **fields}.items() if value is not None}
        if all(getattr(self, name) == new.get(name, self.defaults[name]) for name in fields):
            return self
        if self.foreign_at is not None:  # Nothing says whether an unknown field is an offset.
            raise ModelError(
                f"The edit must change a table ({self.kind}) with fields that this release does "
                "not know, and would lose them. Upgrade shapewright."
            )
        return type(self)(**new)

    def outside(self) -> Span | None:
        """The bytes after the flatbuffer that it points at. An offset of 0 or 1 means none."""
        offset, size = (getattr(self, name) for name in OUTSIDE[self.kind])
        return Span(offset, size) if offset > 1 else None


@cache
def _rows() -> dict[str, str]:
    lines = packaged(__file__, "schema.txt").decode().splitlines()
    return dict(line.split(" ", 1) for line in lines)


@cache
def members(enum: str) -> list[str]:
    """The names in an enum or a union, by their codes."""
    names: list[str] = json.loads(_rows()[enum])
    return names


@cache
def table_class(kind: str) -> type[Table]:
    slot_count, fields = json.loads(_rows()[kind])
    defaults = {
        name: () if code[0] == "[" else "" if code == "s" else default
        for name, _, code, default in fields
    }
    layout = tuple(Field(*field[:3]) for field in fields)
    own = {"kind": kind, "layout": layout, "slot_count": slot_count, "defaults": defaults}
    return type(kind, (Table,), {**defaults, **own})


def table(kind: str, /, **fields: Any) -> Table:
    return table_class(kind)(**fields)
