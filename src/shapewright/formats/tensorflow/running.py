"""Runs a model in TensorFlow."""

from __future__ import annotations

import os
import shutil
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from shapewright.engine.inference import Inference
from shapewright.errors import ReadError, RuntimeRefusedError
from shapewright.files.sources import SAVED_MODEL_FILES
from shapewright.formats.protobuf.companions import asset_files
from shapewright.formats.protobuf.document import Document
from shapewright.formats.protobuf.roots import SAVED_MODEL
from shapewright.formats.protobuf.writing import write
from shapewright.formats.tensorflow.guard import Guard
from shapewright.formats.tensorflow.operations import node_name
from shapewright.formats.tensorflow.reader import Source
from shapewright.schemas import Proto

NAME = "TensorFlow"
_TIMEOUT_MS = 120_000  # a queue that nothing fills would wait for ever
_ASSIGNMENTS = ("Assign", "AssignVariableOp")
_TABLE_FILLERS = ("InitializeTable", "LookupTableImport")
_INIT_OP = "__saved_model_init_op"


def fetchable(inference: Inference) -> list[str]:
    """TensorFlow gives no tensor from inside a branch or a loop, and no handle."""
    frame, source = inference.frame, inference.model.graph.source
    placement = source.tree.placement
    inner = [
        name
        for node in frame.graph.nodes
        if not node.call.is_idle
        and (op := source.tree.body.get(node.name))
        and node.source is op.proto
        for name in node.outputs
        if name and placement.place_of(op, name) is placement.top and op not in placement.leaving
        if frame[name].held is None and frame[name].dtype not in ("resource", "variant", None)
    ]
    return [*dict.fromkeys([*inference.outputs.values(), *inner])]


@contextmanager
def _refusing(what: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - a bad graph fails with any type
        lines = str(getattr(error, "message", error)).strip().splitlines()
        causes = [
            line
            for line in lines
            if line.strip()
            and not line.startswith(("Graph exec", "Detected at", " ", "Original stack"))
        ]
        raise RuntimeRefusedError(what + " ".join(causes[:2] or lines[:1])) from None


def _is_stateful(op: str) -> bool:
    """By TensorFlow's own registry, which has custom operators too. It runs no unknown one."""
    from tensorflow.python.framework import op_def_registry

    definition = op_def_registry.get(op)
    return bool(definition and definition.is_stateful)


def _initialisers(graph: Proto) -> list[str]:
    """The nodes that give variables and tables their first values."""
    return [
        node.name
        for node in graph.node
        if (
            node.op in _ASSIGNMENTS
            and node.name in [f"{node_name(x)}/Assign" for x in node.input[:1]]
        )
        or (node.op.startswith(_TABLE_FILLERS) and "save" not in node.name)
    ]


def _run_by_loader(meta: Proto) -> list[str]:
    """What TensorFlow runs when it loads a SavedModel."""
    names = [meta.saver_def.restore_op_name]
    for key in ("saved_model_main_op", "legacy_init_op"):
        names += meta.collection_def[key].node_list.value if key in meta.collection_def else []
    if _INIT_OP in meta.signature_def:
        names += [info.name for info in meta.signature_def[_INIT_OP].outputs.values()]
    return names


def _as_bytes(text: object) -> bytes:
    return text if isinstance(text, bytes) else str(text).encode(errors="replace")


@contextmanager
def _stdout_aside(prints: bool) -> Iterator[None]:
    """Sends what a graph prints to stderr, since stdout may be taking JSON or a model."""
    if not prints:
        yield
        return
    kept = os.dup(1)
    try:
        os.dup2(2, 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


class Runner:
    """A session of TensorFlow.

    Without a checkpoint, variables get their initial values, or those that `like` got.

    With `as_user`, a MetaGraph is imported whole, with its saver and its collections.
    """

    def __init__(
        self,
        document: Document,
        inference: Inference,
        fetched: Sequence[str],
        like: Runner | None = None,
        *,
        is_edited: bool = False,
        as_user: bool = False,
    ) -> None:
        # With oneDNN, an empty convolution gives another shape.
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        try:
            import tensorflow.compat.v1 as tf
        except ImportError:
            raise ReadError("--run needs TensorFlow: pip install tensorflow") from None
        tf.logging.set_verbosity(tf.logging.ERROR)
        source: Source = inference.model.graph.source
        self._tensors = {key: tensor for tensor, key in source.fed.items()}
        keyed = (node for node in inference.model.graph.nodes if node.source is None)
        self._tensors.update((node.outputs[0], node.inputs[0]) for node in keyed)
        self._fetched, self._options = fetched, tf.RunOptions(timeout_in_ms=_TIMEOUT_MS)
        self._initial_values: dict[str, Any] = like._initial_values if like else {}
        is_restored = (
            document.kind == SAVED_MODEL.kind
            and document.path is not None
            and document.path.with_name("variables").exists()
        )
        graph, fed = source.library.graph, [*source.fed]
        if is_restored:
            # As the loader does, take the first graph that has these tags.
            metas, wanted = document.message.meta_graphs, source.meta.meta_info_def
            meta = next(each for each in metas if {*each.meta_info_def.tags} == {*wanted.tags})
            graph, first = meta.graph_def, _run_by_loader(meta)
            fed += [meta.saver_def.filename_tensor_name]
            fed += [asset.tensor_info.name for asset in asset_files(meta)]
        else:
            first = _initialisers(graph)
        self._inputs = {self._tensors.get(name, name) for name in inference.inputs}
        self._guard = Guard(
            document,
            graph,
            setup=first,
            fetched=[self._tensors.get(name, name) for name in fetched],
            inputs=self._inputs,
            fed={*map(node_name, (*fed, *inference.model.defaults))},
            is_stateful=_is_stateful,
        )
        self._session = tf.Session(graph=tf.Graph())
        with (
            self._session.graph.as_default(),
            _stdout_aside(self._guard.prints),
            _refusing(f"{NAME} does not load the model: "),
        ):
            if is_restored:
                tags = list(source.meta.meta_info_def.tags)
                tf.saved_model.load(self._session, tags, self._folder(document, is_edited))
            elif as_user and source.meta is not None:
                content = b"".join(document.blocks(source.meta))
                tf.train.import_meta_graph(tf.MetaGraphDef.FromString(content))
                self._initialise(first)
            else:
                content = b"".join(document.blocks(graph))
                tf.import_graph_def(tf.GraphDef.FromString(content), name="")
                self._initialise(first)

    def _folder(self, document: Document, is_edited: bool) -> str:
        """A SavedModel loads only from its folder, and reads its assets there when it runs."""
        if not is_edited and document.path and document.path.name in SAVED_MODEL_FILES:
            return str(document.path.parent)
        scratch = mkdtemp()
        weakref.finalize(self, shutil.rmtree, scratch)
        write(document, document.message, Path(scratch, "model"))
        return str(Path(scratch, "model"))

    def _initialise(self, names: Sequence[str]) -> None:
        known, chosen = self._initial_values, set(names)
        for op in (op for op in self._session.graph.get_operations() if op.name in chosen):
            if op.type in _ASSIGNMENTS:
                if op.name not in known:
                    known[op.name] = self._session.run(op.inputs[1])
                self._session.run(op, {op.inputs[1]: known[op.name]})
            else:
                self._session.run(op)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        fetches = {name: self._tensors.get(name, name) for name in self._fetched}
        given = {self._tensors.get(name, name): value for name, value in feeds.items()}
        if missing := sorted(self._inputs - given.keys()):  # What makes it has not been checked.
            raise RuntimeRefusedError(f"There is no data for the input {missing[0]}.")
        for tensor, value in given.items():
            self._guard.check_feed(tensor, map(_as_bytes, np.ravel(value)))
        with _stdout_aside(self._guard.prints), _refusing():
            return dict(self._session.run(fetches, given, options=self._options))
