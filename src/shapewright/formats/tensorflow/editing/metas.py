"""Keeps the rest of a MetaGraph in step with its graph."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from shapewright.formats.tensorflow.editing.nodes import become
from shapewright.formats.tensorflow.interface import signature_tensors
from shapewright.formats.tensorflow.operations import node_name
from shapewright.schemas import Proto, message_class

CONTEXTS = ("cond_context", "while_context")
_VARIABLES = (
    *("variables", "trainable_variables", "local_variables", "model_variables"),
    *("moving_average_variables", "metric_variables", "global_step"),
)
# The collections whose entries TensorFlow parses, with the fields that name nodes. The bytes in
# any other collection are its user's own.
_NAMING_FIELDS = {
    **dict.fromkeys(_VARIABLES, (1, 2, 3, 6)),
    "savers": (1, 2, 3),
    "queue_runners": (1, 2, 3, 4),
}
_INITIALIZERS = (
    *("init_op", "local_init_op", "table_initializer", "asset_filepaths"),
    *("legacy_init_op", "saved_model_main_op"),
)


def _names_in(key: str, entry: bytes) -> list[str]:
    """The nodes that an entry of one of TensorFlow's own collections names."""
    try:
        fields: Any = UnknownFieldSet(Empty.FromString(entry))
    except DecodeError:  # a user's own bytes, under one of TensorFlow's keys
        return []
    own = (field.data for field in fields if field.field_number in _NAMING_FIELDS[key])
    return [
        node_name(name.decode(errors="replace")) for name in own if isinstance(name, bytes) and name
    ]


def _entries(meta: Proto, key: str) -> list[list[str]]:
    entries = meta.collection_def[key].bytes_list.value if key in meta.collection_def else ()
    return [_names_in(key, entry) for entry in entries]


def machinery(meta: Proto | None) -> list[str]:
    """The nodes that loading needs: those that restore and initialise, and captured constants."""
    if meta is None:
        return []
    saver = meta.saver_def
    names = [saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name]
    names += [n for key in (*_VARIABLES, "savers") for entry in _entries(meta, key) for n in entry]
    names += [asset.tensor_info.name for asset in _assets(meta)]
    names += [node.constant.operation for node in meta.object_graph_def.nodes]
    for key in _INITIALIZERS:
        names += meta.collection_def[key].node_list.value if key in meta.collection_def else ()
    for key, signature in meta.signature_def.items():
        names += [
            name for _, name, _ in signature_tensors(signature.outputs) if key.startswith("__")
        ]
    return [node_name(name) for name in names if name]


def _assets(meta: Proto) -> list[Proto]:
    key = "saved_model_assets"
    packed = meta.collection_def[key].any_list.value if key in meta.collection_def else ()
    assets = [*meta.asset_file_def]
    for item in packed:
        with suppress(DecodeError):
            assets.append(message_class("tensorflow.AssetFileDef").FromString(item.value))
    return assets


def queue_fillers(meta: Proto | None, nodes: Container[str]) -> list[str]:
    """The nodes that fill and close the queues among these."""
    runners = _entries(meta, "queue_runners") if meta else []
    return [name for names in runners if names and names[0] in nodes for name in names]


def nodes_of_signature(meta: Proto, key: str) -> list[str]:
    sides = meta.signature_def[key].inputs, meta.signature_def[key].outputs
    return [node_name(name) for side in sides for _, name, _ in signature_tensors(side)]


def signature_nodes(meta: Proto | None) -> list[str]:
    return [
        n for key in (meta.signature_def if meta else ()) for n in nodes_of_signature(meta, key)
    ]


def drop_objects(meta: Proto) -> None:
    """The model then loads as those of TensorFlow 1 do, whose assets are named by constants."""
    meta.ClearField("object_graph_def")
    assets = {node_name(asset.tensor_info.name): asset.filename for asset in meta.asset_file_def}
    for node in meta.graph_def.node:
        if node.name in assets and node.op == "Placeholder":
            become(node, "Const", (), ("dtype",))
            tensor = node.attr["value"].tensor
            tensor.dtype = node.attr["dtype"].type
            tensor.string_val.append(assets[node.name].encode())


def forget_missing(meta: Proto, nodes: Container[str]) -> list[str]:
    """Drops what names a node that has gone. Gives the signatures that went with it."""
    for key, collection in [*meta.collection_def.items()]:
        if key in _NAMING_FIELDS and collection.HasField("bytes_list"):
            entries = collection.bytes_list.value
            kept = [e for e in entries if all(name in nodes for name in _names_in(key, e))]
        else:
            entries = collection.node_list.value
            kept = [name for name in entries if node_name(name) in nodes]
        if kept != entries:
            entries[:] = kept
            if not kept:
                del meta.collection_def[key]
    lost = [
        key
        for key, signature in meta.signature_def.items()
        if any(node_name(name) not in nodes for _, name, _ in signature_tensors(signature.outputs))
    ]
    for key in lost:
        del meta.signature_def[key]
    for signature in meta.signature_def.values():
        for key in [
            key
            for key, info in signature.inputs.items()
            if info.name and node_name(info.name) not in nodes
        ]:
            del signature.inputs[key]
    return lost
