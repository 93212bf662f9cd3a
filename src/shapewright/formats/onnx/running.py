"""Runs a model in onnxruntime."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shapewright.engine.inference import Inference
from shapewright.errors import ReadError, RuntimeRefusedError
from shapewright.formats.protobuf.companions import external_locations, onnx_parts, require_inside
from shapewright.formats.protobuf.document import Document
from shapewright.schemas import Proto

NAME = "onnxruntime"
_SILENT = 4


def fetchable(inference: Inference) -> list[str]:
    return [name for node in inference.model.graph.nodes for name in node.outputs if name]


def _relocate(model: Proto, folder: Path) -> str:
    """Names each data file by its real path, and gives the folder that those names start from.

    onnxruntime follows no link out of that folder, and a download cache has only such links.
    """
    tensors = (part for part in onnx_parts(model) if part.DESCRIPTOR.name == "TensorProto")
    entries = [e for tensor in tensors for e in tensor.external_data if e.key == "location"]
    paths = [os.path.realpath(folder / os.fsdecode(entry.value)) for entry in entries]
    common = os.path.commonpath([os.path.realpath(folder), *paths])
    if common != os.path.realpath(folder):
        for entry, path in zip(entries, paths, strict=True):
            entry.value = os.path.relpath(path, common)
    return common


class Runner:
    """A session of onnxruntime.

    `like` and `is_edited` matter only to TensorFlow.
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
        try:
            import onnxruntime
        except ImportError:
            raise ReadError("--run needs onnxruntime: pip install onnxruntime") from None
        model = type(document.message)()
        model.CopyFrom(document.message)
        require_inside(document.path, external_locations(model))
        declared = {value.name for value in model.graph.output}
        for name in fetched:
            if name not in declared:
                model.graph.output.add(name=name)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _SILENT
        # The optimiser folds Shape from the file's declarations, true or not.
        if not as_user:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.enable_mem_reuse = False
        if document.path is not None:
            key = "session.model_external_initializers_file_folder_path"
            options.add_session_config_entry(key, _relocate(model, document.path.parent))
        content, self._fetched = b"".join(document.blocks(model)), list(fetched)
        try:
            self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # noqa: BLE001 - its errors share no narrower base
            raise RuntimeRefusedError(f"{NAME} does not load the model: {error}") from None

    def output_dims(self) -> dict[str, tuple[int | None, ...]]:
        """As the session reports them: None for a free dim, and no dims for an unknown rank."""
        shapes = {y.name: y.shape for y in self._session.get_outputs()}
        return {y: tuple(n if isinstance(n, int) else None for n in s) for y, s in shapes.items()}

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return dict(zip(self._fetched, self._session.run(self._fetched, feeds), strict=True))
        except Exception as error:  # noqa: BLE001
            raise RuntimeRefusedError(str(error).strip()) from None
