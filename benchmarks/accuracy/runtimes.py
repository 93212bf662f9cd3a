"""Runs a file in onnxruntime, TensorFlow or LiteRT, on their plain CPU kernels."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from accuracy.cases import Array, Feeds, Shape


class Observed(NamedTuple):
    dtype: str
    shape: Shape


def run(path: Path, feeds: Feeds) -> list[Array]:
    """The model's outputs."""
    return list(_runner(path, path.stat().st_mtime_ns, False).run(feeds).values())


def trace(path: Path, feeds: Feeds) -> dict[str, Observed]:
    """Every tensor that a node computes outside branches, loops and functions."""
    values = _runner(path, path.stat().st_mtime_ns, True).run(feeds)
    return {
        name: Observed(value.dtype.name, value.shape)
        for name, value in values.items()
        if isinstance(value, np.ndarray | np.generic)
    }


@lru_cache(maxsize=1)
def _runner(path: Path, _version: int, everything: bool) -> "_Onnx | _TensorFlow | _Lite":
    if path.suffix == ".onnx":
        return _Onnx(path, everything)
    return _TensorFlow(path, everything) if path.suffix == ".pb" else _Lite(path, everything)


def expose_tensors(graph: Any) -> None:
    """Makes every computed tensor of an ONNX graph an output, with no declared type."""
    del graph.output[:]
    del graph.value_info[:]
    for node in graph.node:
        for name in filter(None, node.output):
            graph.output.add(name=name)


class _Onnx:
    def __init__(self, path: Path, everything: bool) -> None:
        import onnx
        import onnxruntime

        model = onnx.load(path)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        if everything:
            expose_tensors(model.graph)
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)

    def run(self, feeds: Feeds) -> dict[str, Any]:
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, feeds), strict=True))


def read_graph(path: Path) -> Any:
    """The GraphDef of a frozen graph or of a SavedModel."""
    from tensorflow.core.framework.graph_pb2 import GraphDef
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    if path.is_dir():
        saved = SavedModel.FromString((path / "saved_model.pb").read_bytes())
        return saved.meta_graphs[0].graph_def
    return GraphDef.FromString(path.read_bytes())


class _TensorFlow:
    def __init__(self, path: Path, everything: bool) -> None:
        import tensorflow as tf

        config = tf.compat.v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
        graph = tf.Graph()
        self._session = tf.compat.v1.Session(graph=graph, config=config)
        self._inputs: dict[str, str] = {}
        with graph.as_default():
            if path.is_dir():
                loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
                signature = loaded.signature_def["serving_default"]
                self._inputs = {key: info.name for key, info in signature.inputs.items()}
                self._fetches = [info.name for info in signature.outputs.values()]
            else:
                tf.graph_util.import_graph_def(read_graph(path), name="")
                self._fetches = _outside_loops(graph) if everything else ["Identity:0"]

    def run(self, feeds: Feeds) -> dict[str, Any]:
        fed = {self._inputs.get(name, f"{name}:0"): value for name, value in feeds.items()}
        return dict(zip(self._fetches, self._session.run(self._fetches, fed), strict=True))


def _outside_loops(graph: Any) -> list[str]:
    """What a session can fetch: all but the tensors between an Enter or a Switch and an Exit."""
    nodes = graph.get_operations()
    pending = [node for node in nodes if node.type in ("Enter", "Switch")]
    inside = set(pending)
    while pending:
        node = pending.pop()
        readers = {reader for tensor in node.outputs for reader in tensor.consumers()}
        readers |= {other for other in nodes if node in other.control_inputs}
        found = {reader for reader in readers - inside if reader.type != "Exit"}
        inside |= found
        pending += found
    return [
        tensor.name
        for node in nodes
        if node not in inside and node.type not in ("Const", "Placeholder")
        for tensor in node.outputs
        if tensor.dtype.is_numpy_compatible
    ]


def interpreter(path: Path, shapes: dict[str, Shape], *, everything: bool = False) -> Any:
    """LiteRT's interpreter, resized to these inputs and ready to run."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    result = Interpreter(
        str(path),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=everything,
    )
    for details in result.get_input_details():
        result.resize_tensor_input(details["index"], shapes[details["name"]])
    result.allocate_tensors()
    return result


class _Lite(NamedTuple):
    path: Path
    everything: bool

    def run(self, feeds: Feeds) -> dict[str, Any]:
        shapes = {name: value.shape for name, value in feeds.items()}
        lite = interpreter(self.path, shapes, everything=self.everything)
        for details in lite.get_input_details():
            lite.set_tensor(details["index"], feeds[details["name"]])
        lite.invoke()
        if not self.everything:
            return {d["name"]: lite.get_tensor(d["index"]) for d in lite.get_output_details()}
        computed = {index for node in lite._get_ops_details() for index in node["outputs"]}
        return {
            details["name"]: np.empty(details["shape"], details["dtype"])
            for details in lite.get_tensor_details()
            if details["index"] in computed
        }
