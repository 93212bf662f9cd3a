"""What a format tells the exports: how Triton's backend sees a file, and which inputs are sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

from shapewright.analysis.dataflow import Dataflow
from shapewright.engine.inference import Inference
from shapewright.graph.nodes import Declared, Node
from shapewright.graph.tensor import is_small

Dims: TypeAlias = tuple[int | None, ...]  # with None for a free one


class Port(NamedTuple):
    """An input or an output."""

    name: str  # by which the backend knows it
    dims: Dims | None  # that the backend holds a config against; None if it takes any


class Served(NamedTuple):
    platform: str
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]
    parameters: Mapping[str, str] = {}
    feeds_scalars: bool = True  # if not, a scalar input gets a vector of one element


class Serving(Protocol):
    """A format's `serving` module."""

    def served(self, document: Any, inference: Inference) -> Served: ...
    def outputs_of_file(self, inference: Inference) -> Iterable[str]: ...
    def shape_operands(self, node: Node) -> Iterable[int]: ...


class NeedsEditError(Exception):
    """Only a file that `set` writes can be served. The text says why."""


def numbers_of(declared: Declared) -> Dims | None:
    dims = declared.dims
    return None if dims is None else tuple(dim if isinstance(dim, int) else None for dim in dims)


def shape_inputs(inference: Inference, operands: Callable[[Node], Iterable[int]]) -> list[str]:
    """The integer inputs whose elements reach an operand that gives a shape."""
    flow = Dataflow(inference)
    waiting = [
        flow.reads(site)[sum(map(bool, site.node.inputs[:at]))]
        for site in flow.frames
        if not site.node.call.is_idle
        for at in operands(site.node)
        if any(site.node.inputs[at : at + 1])
    ]
    reached: set[str] = set()
    while waiting:
        if (name := waiting.pop()) in reached or name not in flow:
            continue
        x, node = flow[name].tensor, flow[name].node
        is_measured = node is not None and node.op in ("Shape", "ShapeN", "Size", "Rank")
        if x.dims is not None and is_small(x.dims) and not is_measured:
            reached.add(name)
            waiting += flow.sources(name)
    return [
        name
        for name, x in inference.bound.tensors.items()
        if name in reached and x.dtype in ("int32", "int64") and x.rank <= 1
    ]
