"""The files that must lie beside a model: ONNX's external data, and a SavedModel's folders."""

import filecmp
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from google.protobuf.message import Message

from shapewright.errors import ModelError
from shapewright.files.atomic import replacing
from shapewright.files.external import resolve, stays_inside
from shapewright.files.refusals import naming
from shapewright.files.skimming import tensor_holders
from shapewright.schemas import Proto

_SAVED_MODEL_PARTS = ("variables", "assets", "assets.extra", "keras_metadata.pb")


def external_locations(message: Proto) -> Iterator[str]:
    if message.DESCRIPTOR.full_name == "onnx.TensorProto":
        if message.data_location == message.EXTERNAL:
            yield from (os.fsdecode(e.value) for e in message.external_data if e.key == "location")
        return
    holders = {tag >> 3 for tag in tensor_holders(message.DESCRIPTOR)}
    for field, value in message.ListFields():
        if field.number in holders:
            for part in [value] if isinstance(value, Message) else value:
                yield from external_locations(part)


def require_inside(model: Path | None, locations: Iterable[str]) -> None:
    """A runtime opens the files by itself, so this comes before it gets the model."""
    for location in locations:
        if model is None:
            raise ModelError("The model keeps its data in other files. Give its path to run it.")
        if not stays_inside(model, location):
            raise ModelError(
                f"The model's data {location!r} lies outside its folder, so the model is not run."
            )


def saved_model_locations(model: Path) -> Iterator[str]:
    for part in _SAVED_MODEL_PARTS:
        yield part
        if _source(model, part):
            inside = (model.parent / part).rglob("*")
            yield from (str(path.relative_to(model.parent)) for path in inside)


@contextmanager
def carrying(model: Path | None, locations: Iterable[str], target: Path) -> Iterator[None]:
    """Copies files from beside `model` to beside `target`, and removes them if the block fails."""
    copies = _plan(model, sorted(set(locations)), target) if model else {}
    with ExitStack() as undo:
        for destination, source in copies.items():
            for folder in reversed([destination, *destination.parents][source.is_file() :]):
                if not folder.exists():
                    undo.callback(_remove, folder)
                    folder.mkdir()
            if source.is_file():
                undo.callback(_remove, destination)
                with naming(str(source)):
                    data = source.open("rb")
                with data, replacing(destination) as stream:
                    shutil.copyfileobj(data, stream)
        yield
        undo.pop_all()


def _plan(model: Path, locations: list[str], target: Path) -> dict[Path, Path]:
    """By destination, the files and folders that are not there yet."""
    folder = Path(os.path.realpath(target.parent))
    copies = {}
    for location in locations:
        if "\0" in location:
            continue
        destination = Path(os.path.realpath(folder / location))
        if Path(os.path.realpath(target)) in (
            destination,
            Path(os.path.realpath(model.parent / location)),
        ):
            raise ModelError(f"{target} is where the model keeps its data. Choose another name.")
        if folder.samefile(model.parent) or (source := _source(model, location)) is None:
            continue
        if not os.path.lexists(folder / location) and destination.is_relative_to(folder):
            copies[destination] = source
        elif not _same(source, destination):
            raise ModelError(
                f"The model needs its {location!r} beside it, but {target.parent} has something "
                "else in that place. Move that away, or choose another folder."
            )
    return copies


def _source(model: Path, location: str) -> Path | None:
    """None if it is missing: a model without its weights stays one."""
    try:
        source = resolve(model, location)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if source is None or not (source.is_file() or source.is_dir()):
        raise ModelError(
            f"The model's data {location!r} is no file inside its folder, so it is not copied. "
            "Write the result into the model's own folder."
        )
    if source.is_dir() and (model.parent / location).is_symlink():
        raise ModelError(f"{location!r} is a link to a folder. Put the folder itself there.")
    return source


def _same(source: Path, destination: Path) -> bool:
    if source.is_dir():
        return destination.is_dir()
    return destination.is_file() and filecmp.cmp(source, destination, shallow=False)


def _remove(path: Path) -> None:
    with suppress(OSError):
        (path.rmdir if path.is_dir() else path.unlink)()
