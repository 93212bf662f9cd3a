"""Keeps the rest of a MetaGraph in step with its graph."""

from __future__ import annotations

from collections.abc import Container, Iterator

from shapewright.schemas import Proto, message_class
from shapewright.tensorflow.editing.nodes import become
from shapewright.tensorflow.interface import signature_tensors

CONTEXTS = ("cond_context", "while_context")


def _node(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def _variables(meta: Proto) -> Iterator[Proto]:
    for key, collection in meta.collection_def.items():
        if key.endswith("variables") or key == "global_step":
            yield from map(
                message_class("tensorflow.VariableDef").FromString, collection.bytes_list.value
            )


def machinery(meta: Proto | None) -> list[str]:
    """The nodes that loading needs: those that restore and initialise."""
    if meta is None:
        return []
    saver = meta.saver_def
    names = [saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name]
    names += [
        n
        for v in _variables(meta)
        for n in (v.variable_name, v.initializer_name, v.snapshot_name, v.initial_value_name)
    ]
    names += [asset.tensor_info.name for asset in meta.asset_file_def]
    for key, collection in meta.collection_def.items():
        names += (
            collection.node_list.value
            if "init" in key or "main_op" in key or "asset" in key
            else ()
        )
    for key, signature in meta.signature_def.items():
        names += [
            name for _, name, _ in signature_tensors(signature.outputs) if key.startswith("__")
        ]
    return [_node(name) for name in names if name]


def signature_nodes(meta: Proto | None) -> list[str]:
    signatures = meta.signature_def.values() if meta else ()
    sides = (side for signature in signatures for side in (signature.inputs, signature.outputs))
    return [_node(name) for side in sides for _, name, _ in signature_tensors(side)]


def drop_objects(meta: Proto) -> None:
    """The model then loads as those of TensorFlow 1 do, whose assets are named by constants."""
    meta.ClearField("object_graph_def")
    assets = {_node(asset.tensor_info.name): asset.filename for asset in meta.asset_file_def}
    for node in meta.graph_def.node:
        if node.name in assets and node.op == "Placeholder":
            become(node, "Const", (), ("dtype",))
            tensor = node.attr["value"].tensor
            tensor.dtype = node.attr["dtype"].type
            tensor.string_val.append(assets[node.name].encode())


def forget_missing(meta: Proto, nodes: Container[str]) -> list[str]:
    """Drops what names a node that has gone. Gives the signatures that went with it."""
    for key, collection in [*meta.collection_def.items()]:
        names = collection.node_list.value
        if (kept := [name for name in names if _node(name) in nodes]) != names:
            names[:] = kept
            if not kept:
                del meta.collection_def[key]
    lost = [
        key
        for key, signature in meta.signature_def.items()
        if any(_node(name) not in nodes for _, name, _ in signature_tensors(signature.outputs))
    ]
    for key in lost:
        del meta.signature_def[key]
    for signature in meta.signature_def.values():
        for key in [
            key
            for key, info in signature.inputs.items()
            if info.name and _node(info.name) not in nodes
        ]:
            del signature.inputs[key]
    return lost
