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

from shapewright import files
from shapewright.engine.inference import Inference
from shapewright.errors import ReadError, RuntimeRefusedError
from shapewright.files import Document
from shapewright.files.roots import SAVED_MODEL, SAVED_MODEL_FILES
from shapewright.schemas import Proto
from shapewright.tensorflow.reader import Source

NAME = "TensorFlow"
_TIMEOUT_MS = 120_000  # a queue that nothing fills would wait for ever
_ASSIGNMENTS = ("Assign", "AssignVariableOp")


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


class Runner:
    """Without a checkpoint, variables get their initial values, or those that `like` got."""

    def __init__(
        self,
        document: Document,
        inference: Inference,
        fetched: Sequence[str],
        message: Proto | None = None,
        like: Runner | None = None,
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
        self._session = tf.Session(graph=tf.Graph())
        with self._session.graph.as_default(), _refusing(f"{NAME} does not load the model: "):
            if (
                document.kind == SAVED_MODEL.kind
                and document.path
                and document.path.with_name("variables").exists()
            ):
                tags = list(source.meta.meta_info_def.tags)
                tf.saved_model.load(self._session, tags, self._folder(document, message))
            else:
                content = b"".join(document.blocks(source.library.graph))
                tf.import_graph_def(tf.GraphDef.FromString(content), name="")
                self._initialise()

    def _folder(self, document: Document, message: Proto | None) -> str:
        """A SavedModel loads only from its folder, and reads its assets there when it runs."""
        if message is None and document.path and document.path.name in SAVED_MODEL_FILES:
            return str(document.path.parent)
        scratch = mkdtemp()
        weakref.finalize(self, shutil.rmtree, scratch)
        files.write(document, message or document.message, Path(scratch, "model"))
        return str(Path(scratch, "model"))

    def _initialise(self) -> None:
        known = self._initial_values
        for op in self._session.graph.get_operations():
            if op.type in _ASSIGNMENTS and op.name == f"{op.inputs[0].op.name}/Assign":
                if op.name not in known:
                    known[op.name] = self._session.run(op.inputs[1])
                self._session.run(op, {op.inputs[1]: known[op.name]})
            elif (
                op.type.startswith(("InitializeTable", "LookupTableImport"))
                and "save" not in op.name
            ):
                self._session.run(op)

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        fetches = {name: self._tensors.get(name, name) for name in self._fetched}
        given = {self._tensors.get(name, name): value for name, value in feeds.items()}
        with _refusing():
            return dict(self._session.run(fetches, given, options=self._options))
