"""Runs a model in LiteRT. Each run has a process of its own, and so starts from a fresh state."""

from __future__ import annotations

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request
from shapewright.errors import ModelError, ReadError, RuntimeRefusedError
from shapewright.formats.tflite.calls import FLEX
from shapewright.formats.tflite.document import LiteFile
from shapewright.formats.tflite.editing import cells
from shapewright.formats.tflite.encoding import pieces_of
from shapewright.formats.tflite.reader import Source
from shapewright.graph.nodes import HIDDEN

NAME = "LiteRT"
_SCRIPT = Path(__file__).with_name("interpreter.py")
_DELEGATED = ("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D")


def fetchable(inference: Inference) -> list[str]:
    nodes = (node for node in inference.model.graph.nodes if not node.call.is_idle)
    dtypes = {
        name: inference.frame[name].dtype
        for node in nodes
        for name in node.outputs
        if name[:1] not in ("", HIDDEN)
    }
    return [
        name for name, own in dtypes.items() if own in ("string", "bool") or hasattr(np, own or "")
    ]


class Runner:
    """`as_user`, LiteRT hands what it can to XNNPACK. `like` matters only to TensorFlow."""

    def __init__(
        self,
        document: LiteFile,
        inference: Inference,
        fetched: Sequence[str],
        like: Runner | None = None,
        *,
        is_edited: bool = False,
        as_user: bool = False,
    ) -> None:
        if find_spec("ai_edge_litert") is None:
            raise ReadError("--run needs LiteRT: pip install ai-edge-litert")
        # A build with the Flex delegate would let a model's nodes write files.
        if flex := [op for op in inference.model.operators if op.startswith(FLEX)]:
            raise ModelError(
                f"The model is not run: {flex[0]} needs TensorFlow's Flex delegate, which "
                "ai-edge-litert lacks. Leave out --run."
            )
        self._document, self._inference, self._fetched = document, inference, fetched
        # Only XNNPACK has a kernel for MediaPipe's operators.
        self._delegates = as_user or any(op in inference.model.operators for op in _DELEGATED)

    def _file_for(self, feeds: Mapping[str, Any]) -> LiteFile:
        """The interpreter runs subgraph 0, and keeps only the tensors that are outputs."""
        file, inference = self._document.copy(), self._inference
        source: Source = inference.model.graph.source
        subgraphs = [*file.model.subgraphs]
        stand_ins = [*cells.stand_ins(inference)]
        if stand_ins:  # an edit is compared at sizes that it does not write
            shapes = {name: np.shape(x) for name, x in feeds.items()}
            sized = infer_model(inference.model, Request(inputs=shapes))
            subgraphs = [*cells.with_stored_states(file.model, sized).subgraphs]
        own = subgraphs[source.number]
        idle = {node.source for node in inference.model.graph.nodes if node.call.is_idle}
        # Their states are stored now, and no kernel makes zeros of a quantised type.
        idle |= {node.source for frame, node in stand_ins if frame.outer is None}
        subgraphs[0] = own.replace(
            outputs=tuple(source.indices[name] for name in self._fetched),
            operators=tuple(op for at, op in enumerate(own.operators) if at not in idle),
        )
        file.model = file.model.replace(subgraphs=tuple(subgraphs), signature_defs=())
        return file

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        file, indices = self._file_for(feeds), self._inference.model.graph.source.indices
        arrays = {indices[name]: np.asarray(x, order="C") for name, x in feeds.items()}
        fetched = [indices[name] for name in self._fetched]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.tflite")
            with path.open("wb") as stream:
                stream.writelines(file.blocks(pieces_of(file)))
            request = pickle.dumps((str(path), arrays, fetched, self._delegates))
            command = [sys.executable, str(_SCRIPT)]
            done = subprocess.run(command, input=request, capture_output=True, check=False)
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines()
            said = [line for line in lines if line.strip() and not line.startswith("INFO")]
            raise RuntimeRefusedError(": ".join([f"{NAME} crashed", *said[-1:]]))
        if isinstance(answer := pickle.loads(done.stdout), str):
            raise RuntimeRefusedError(" ".join(answer.split()))
        return dict(zip(self._fetched, answer, strict=True))
