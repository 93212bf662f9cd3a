"""JSON with one entry of each section on a line, which suits grep and diff."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from json import JSONEncoder
from typing import Any

_encode = JSONEncoder(check_circular=False).encode


def json_lines(document: Mapping[str, Any]) -> Iterator[str]:
    yield "{"
    for at, (key, section) in enumerate(document.items(), 1):
        head, comma = f"  {_encode(key)}: ", "," if at < len(document) else ""
        if section and isinstance(section, dict):
            entries = [f"{_encode(name)}: {_encode(entry)}" for name, entry in section.items()]
            yield head + _block("{", entries, "}") + comma
        elif section and isinstance(section, list):
            yield head + _block("[", list(map(_encode, section)), "]") + comma
        else:
            yield head + _encode(section) + comma
    yield "}"


def _block(opening: str, entries: list[str], closing: str) -> str:
    return opening + "\n    " + ",\n    ".join(entries) + "\n  " + closing
