"""TensorFlow, LiteRT and OpenVINO as peers. Each raises for given shapes that it excludes."""

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from accuracy.cases import Array, Feeds, Shape
from accuracy.claims import Claim, Claims
from accuracy.runtimes import interpreter, read_graph


def set_placeholders(graph: Any, shapes: Mapping[str, Any]) -> None:
    for node in graph.node:
        node.attr.pop("_output_shapes", None)
        shape = shapes.get(node.name.removeprefix("serving_default_"))
        if node.op == "Placeholder" and shape:
            for dim, size in zip(node.attr["shape"].shape.dim, shape, strict=True):
                dim.size = size if isinstance(size, int) else -1


def tensorflow_import(path: Path, given: Mapping[str, Shape] | None = None) -> Claims:
    import tensorflow as tf

    definition = read_graph(path)
    if given:
        set_placeholders(definition, given)
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(definition, name="")
    tensors = {
        tensor.name: Claim(None, None if tensor.shape.rank is None else tensor.shape.as_list())
        for node in graph.get_operations()
        for tensor in node.outputs
    }
    return Claims({}, tensors)


def stored_shapes(path: Path) -> Claims:
    """Each tensor's `shape_signature`, in which -1 is a free dim."""
    from ai_edge_litert.interpreter import Interpreter

    tensors = {
        details["name"]: Claim(
            None, [None if n < 0 else int(n) for n in details["shape_signature"]]
        )
        for details in Interpreter(str(path)).get_tensor_details()
    }
    return Claims({}, tensors)


def plain_resize(path: Path, given: Mapping[str, Shape]) -> None:
    interpreter(path, dict(given))


@cache
def _core() -> Any:
    import openvino

    return openvino.Core()


@lru_cache(maxsize=1)
def _read(path: Path) -> Any:
    return _core().read_model(path)


def _port(model: Any, name: str) -> Any:
    return model.input(name if len(model.inputs) > 1 else 0)


def _reshaped(path: Path, given: Mapping[str, Shape]) -> Any:
    model = _read(path).clone()
    model.reshape({_port(model, name): list(shape) for name, shape in given.items()})
    return model


def openvino_reshape(path: Path, given: Mapping[str, Shape]) -> None:
    _reshaped(path, given)


def _rebatched(path: Path, batch: int) -> Any:
    import openvino

    model = _read(path).clone()
    for parameter in model.get_parameters():
        parameter.set_layout(openvino.Layout("N..."))
    openvino.set_batch(model, batch)
    return model


def openvino_outputs(path: Path, feeds: Feeds) -> list[Array] | None:
    """None if it refuses these input shapes. A new batch goes through its `set_batch`."""
    shapes = {name: value.shape for name, value in feeds.items()}
    batch = next(iter(shapes.values()))[0]
    try:
        model = _rebatched(path, batch) if batch > 1 else _reshaped(path, shapes)
    except RuntimeError:
        return None
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = _core().compile_model(model, "CPU", settings)
    results = compiled({_port(compiled, name): value for name, value in feeds.items()})
    return list(results.to_tuple())
