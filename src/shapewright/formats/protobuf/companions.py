"""The files that must lie beside a model: weights, variables, assets and compiled contexts."""

import os
import re
from collections.abc import Iterable, Iterator
from math import prod
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError, Message

from shapewright import schemas
from shapewright.errors import ModelError
from shapewright.files.external import resolve, stays_inside
from shapewright.files.refusals import naming
from shapewright.files.sources import SAVED_MODEL_FILES
from shapewright.formats.protobuf.checkpoints import TABLE_MAGIC, shard_sizes
from shapewright.formats.protobuf.roots import META_GRAPH, ONNX_MODEL, SAVED_MODEL
from shapewright.formats.protobuf.skimming import tensor_holders
from shapewright.schemas import Proto
from shapewright.schemas.wire import read_at

_SAVED_MODEL_PARTS = (
    *("variables", "assets", "assets.extra", "debug"),
    *("keras_metadata.pb", "tfhub_module.pb"),
)
_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_BITS = {"BOOL": 8, "FLOAT": 32, "DOUBLE": 64}  # The other types have them in their names.


class Companion(NamedTuple):
    location: str
    """From the model's folder."""
    least_bytes: int | None
    """None if the model can do without it."""
    renamed: str | None = None
    """Its location beside the copy, if that differs."""


def companions_of(message: Proto, model: Path | None, target: Path | None) -> Iterator[Companion]:
    """Those of `message`, which was read from `model` and goes to `target`. They may repeat."""
    match message.DESCRIPTOR.full_name:
        case ONNX_MODEL.kind:
            yield from _of_onnx(message)
        case SAVED_MODEL.kind:
            yield from _of_saved_model(message, model, target)
        case META_GRAPH.kind if model and target and message.HasField("saver_def"):
            yield from _of_meta_graph(model, target)


def onnx_parts(message: Proto) -> Iterator[Proto]:
    """Every tensor whose data is in another file, and every EPContext node."""
    name = message.DESCRIPTOR.name
    if name == "TensorProto":
        if message.data_location == message.EXTERNAL:
            yield message
        return
    if name == "NodeProto" and message.op_type == "EPContext":
        yield message
    holders = {tag >> 3 for tag in tensor_holders(message.DESCRIPTOR)}
    for field, value in message.ListFields():
        if field.number in holders:
            for part in [value] if isinstance(value, Message) else value:
                yield from onnx_parts(part)


def external_locations(message: Proto) -> Iterator[str]:
    return (companion.location for companion in _of_onnx(message))


def _of_onnx(message: Proto) -> Iterator[Companion]:
    for part in onnx_parts(message):
        if part.DESCRIPTOR.name == "TensorProto":
            entries = (entry for entry in part.external_data if entry.key == "location")
            yield from (Companion(os.fsdecode(entry.value), _end_of(part)) for entry in entries)
            continue
        given = {attribute.name: attribute for attribute in part.attribute}
        if "embed_mode" in given and not given["embed_mode"].i and "ep_cache_context" in given:
            location = os.fsdecode(given["ep_cache_context"].s)
            yield from [Companion(location, 1)] * bool(location)
            if location.endswith(".xml"):  # OpenVINO's graph, whose weights lie beside it
                yield Companion(location.removesuffix("xml") + "bin", None)


def _end_of(tensor: Proto) -> int:
    """Where its bytes end in their file."""
    texts = {entry.key: str(entry.value) for entry in tensor.external_data}
    numbers = {key: int(text) for key, text in texts.items() if re.fullmatch(r"\d{1,20}", text)}
    known = tensor.DESCRIPTOR.enum_types_by_name["DataType"].values_by_number
    dtype = known[tensor.data_type].name if tensor.data_type in known else ""
    bits = int(digits[0]) if (digits := re.search(r"\d+", dtype)) else _BITS.get(dtype, 0)
    length = numbers.get("length") or (prod(tensor.dims) * bits + 7) // 8
    return int(numbers.get("offset", 0) + length)


def asset_files(meta: Proto) -> list[Proto]:
    """A MetaGraph's AssetFileDefs, which older versions keep in a collection."""
    if meta.asset_file_def or "saved_model_assets" not in meta.collection_def:
        return [*meta.asset_file_def]
    packed = meta.collection_def["saved_model_assets"].any_list.value
    try:
        return [
            schemas.message_class("tensorflow.AssetFileDef").FromString(each.value)
            for each in packed
        ]
    except DecodeError:
        raise ModelError("The model's list of assets is damaged. Export it again.") from None


def _of_saved_model(message: Proto, model: Path | None, target: Path | None) -> Iterator[Companion]:
    metas = message.meta_graphs
    if any(map(_restores, metas)):
        yield from _checkpoint(model, "variables/variables")
    for meta in metas:
        names = (os.fsdecode(asset.filename) for asset in asset_files(meta))
        for location in (f"assets/{name}" for name in names):
            yield from (Companion(location, 0), *_inside(model, location))
    # Only in a SavedModel's own folder is it sure whose `debug` or `assets` these are.
    if model and target and {model.name, target.name} <= {*SAVED_MODEL_FILES}:
        for part in _SAVED_MODEL_PARTS:
            if os.path.lexists(model.parent / part):
                yield from (Companion(part, 0), *_inside(model, part))


def _restores(meta: Proto) -> bool:
    """TensorFlow 2's loader opens the checkpoint even for a model without variables."""
    has_variables = any(node.op in _VARIABLES for node in meta.graph_def.node)
    return meta.HasField("saver_def") and (has_variables or meta.HasField("object_graph_def"))


def _inside(model: Path | None, location: str) -> Iterator[Companion]:
    if model is None or not stays_inside(model, location):
        return
    folder = model.parent / location
    if folder.is_dir() and not folder.is_symlink():
        with naming(str(folder)):
            names = [f"{location}/{path.name}" for path in folder.iterdir()]
        for name in names:
            yield from (Companion(name, 0), *_inside(model, name))


def _of_meta_graph(model: Path, target: Path) -> Iterator[Companion]:
    """A MetaGraph does not name its checkpoint: the two share a prefix, if it has one."""
    old, new = (re.sub(r"(?:\.meta)?\.[A-Za-z]+$", "", path.name) for path in (model, target))
    own = re.compile(re.escape(old) + r"\.(?:index|data-\d+-of-\d+)")
    with naming(str(model.parent)):
        names = [path.name for path in model.parent.iterdir() if path.name.startswith(old)]
    found = [*_checkpoint(model, old)] if any(map(own.fullmatch, names)) else []
    first = re.compile(re.escape(old) + r"(?:-\d+-of-\d+)?")  # the first format has no index
    found += [Companion(n, 0) for n in names if first.fullmatch(n) and _is_table(model.parent / n)]
    return (each._replace(renamed=new + each.location[len(old) :]) for each in found)


def _is_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with naming(str(path)), path.open("rb") as stream:
        start = max(path.stat().st_size - len(TABLE_MAGIC), 0)
        return read_at(stream, start, len(TABLE_MAGIC)) == TABLE_MAGIC


def _checkpoint(model: Path | None, prefix: str) -> Iterator[Companion]:
    location = f"{prefix}.index"
    yield Companion(location, 0)
    if model is None or not (model.parent / location).is_file():
        return
    if (index := resolve(model, location)) is None:
        return
    with naming(str(model.parent / location)):
        content = index.read_bytes()
    try:
        sizes = shard_sizes(content)
    except DecodeError:
        raise ModelError(
            f"The checkpoint's index {location!r} is truncated or damaged, so no copy would "
            "load. Download or export the model again."
        ) from None
    yield from (Companion(prefix + suffix, size) for suffix, size in sizes.items())


def require_inside(model: Path | None, locations: Iterable[str]) -> None:
    """A runtime opens the files by itself, so this comes before it gets the model."""
    for location in locations:
        if model is None:
            raise ModelError("The model keeps its data in other files. Give its path to run it.")
        if not stays_inside(model, location):
            raise ModelError(
                f"The model's data {location!r} lies outside its folder, so the model is not run."
            )
