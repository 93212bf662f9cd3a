"""Reads tensor data kept in files beside a model, and nothing outside the model's folder."""

import os
from pathlib import Path

from shapewright.schemas.wire import read_at


def read_external(model: Path, location: str, offset: int, length: int | None) -> bytes | None:
    try:
        path = resolve(model, location)
        if path is None or not path.is_file():
            return None
        available = path.stat().st_size - offset
        wanted = available if length is None else length
        if offset < 0 or not 0 <= wanted <= available:
            return None
        with path.open("rb") as stream:
            return read_at(stream, offset, wanted)
    except (OSError, ValueError):  # ValueError is for a location with a null character
        return None


def stays_inside(model: Path, location: str) -> bool:
    """Whether another program, which opens the location as it stands, stays in the folder."""
    if "\0" in location or _climbs(location):
        return False
    return _is_beside(model, Path(os.path.realpath(model.parent / location)))


def resolve(model: Path, location: str) -> Path | None:
    """The real path, or None if it leaves the model's folder. It must exist."""
    if _climbs(location):
        return None
    target = _real(model.parent / os.path.normpath(location))
    return target if _is_beside(model, target) else None


def _climbs(location: str) -> bool:
    relative = Path(os.path.normpath(location))
    return bool(relative.anchor) or os.pardir in relative.parts


def _is_beside(model: Path, target: Path) -> bool:
    # Download caches link both the model and its data into one folder of blobs.
    return any(map(target.is_relative_to, (_real(model.parent), _real(model).parent)))


def _real(path: Path) -> Path:
    # Path.resolve reports a loop of links as a RuntimeError before Python 3.13.
    return Path(os.path.realpath(path, strict=True))
