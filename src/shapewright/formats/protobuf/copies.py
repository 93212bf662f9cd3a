"""Brings a model's companions to where its copy goes: all of them, or none."""

import filecmp
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from shapewright.errors import ModelError, ReadError
from shapewright.files.atomic import Transaction
from shapewright.files.external import resolve
from shapewright.files.refusals import CHANGED, naming
from shapewright.formats.protobuf.companions import Companion

_BLOCK = 2**20
_AT_HOME = "write the result into the model's own folder"


class Copy(NamedTuple):
    source: Path
    destination: Path
    folders: dict[Path, Path]
    """Those on the way to the destination, outermost first, each with its source."""


def plan_copies(model: Path | None, companions: Iterable[Companion], target: Path) -> list[Copy]:
    """What `target` lacks beside it. A ModelError if it could not be made whole."""
    longest = {c.location: c for c in sorted(companions, key=lambda c: c.least_bytes or 0)}
    if model is None:
        require_none(longest.values(), "Give the model's path, so that its files can be copied.")
        return []
    folder = Path(os.path.realpath(target.parent))
    at_home = folder == Path(os.path.realpath(model.parent))
    copies: dict[Path, Copy] = {}
    for location, companion in sorted(longest.items()):
        name = os.path.normpath(location if at_home else companion.renamed or location)
        if "\0" not in name and _entry(target) in map(_entry, (folder / name, model.parent / name)):
            raise ModelError(f"{target} is where the model keeps its data. Choose another name.")
        source = _linked_blob(model, location) if at_home else _source(model, companion)
        if source is not None and _is_wanted(source, folder, name, at_home=at_home):
            parents = [*Path(name).parents][-2::-1]
            folders = {folder / parent: model.parent / parent for parent in parents}
            copies[folder / name] = Copy(source, folder / name, folders)
    return [*copies.values()]


def require_none(companions: Iterable[Companion], advice: str) -> None:
    for companion in companions:
        if companion.least_bytes is not None:
            raise ModelError(f"The model keeps data in {companion.location!r}. {advice}")


def add_copies(transaction: Transaction, copies: Iterable[Copy]) -> None:
    for source, destination, folders in copies:
        for folder, original in folders.items():
            transaction.add_folder(folder, original)
        if source.is_dir():
            transaction.add_folder(destination, source)
        else:
            transaction.add_file(destination, _blocks(source), source)


def _entry(path: Path) -> Path:
    """The name that a rename would replace."""
    return Path(os.path.realpath(path.parent), path.name)


def _linked_blob(model: Path, location: str) -> Path | None:
    """In a download cache, the blob that a file beside the model links to."""
    try:
        source = resolve(model, location)
    except (OSError, ValueError):
        return None
    return source if source and source.is_file() and model.is_symlink() else None


def _source(model: Path, companion: Companion) -> Path | None:
    location, least, _ = companion
    try:
        source = resolve(model, location)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        if least is None:
            return None
        raise ModelError(
            f"The model's data {location!r} is missing, so a copy would not be whole. "
            f"Put it beside the model, or {_AT_HOME}."
        ) from None
    except OSError:
        with naming(str(model.parent / location)):
            raise
    if source is None or not (source.is_file() or (source.is_dir() and not least)):
        raise ModelError(
            f"The model's data {location!r} is no file inside its folder, so it is not copied. "
            f"Put the file itself there, or {_AT_HOME}."
        )
    if source.is_dir() and (model.parent / location).is_symlink():
        raise ModelError(f"{location!r} is a link to a folder. Put the folder itself there.")
    if (size := source.stat().st_size) < (least or 0):
        raise ModelError(
            f"The model's data {location!r} is truncated: it has {size:,} bytes, and the model "
            f"needs {least:,}. Download or export it again."
        )
    return source


def _is_wanted(source: Path, folder: Path, name: str, *, at_home: bool) -> bool:
    """Whether the destination lacks the source. A ModelError if something else is there."""
    destination = folder / name
    can_write = _entry(destination).is_relative_to(folder)
    if not os.path.lexists(destination) and can_write:
        return True
    if at_home or _same(source, destination):
        # The result is no link, and then onnxruntime follows none out of its folder.
        is_outside = not Path(os.path.realpath(destination)).is_relative_to(folder)
        return is_outside and can_write and source.is_file()
    raise ModelError(
        f"The model needs its {name!r} beside it, but {folder} has something else in that place. "
        "Move that away, or choose another folder."
    )


def _same(source: Path, destination: Path) -> bool:
    if source.is_dir():
        return destination.is_dir()
    if not destination.is_file():
        return False
    filecmp.clear_cache()  # It would trust a file of the same size and time.
    return source.samefile(destination) or filecmp.cmp(source, destination, shallow=False)


def _blocks(source: Path) -> Iterator[bytes]:
    with naming(str(source)), source.open("rb") as stream:
        size = source.stat().st_size
        yield from iter(lambda: stream.read(_BLOCK), b"")
        if stream.tell() != size:
            raise ReadError(CHANGED)
