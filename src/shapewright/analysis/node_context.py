"""A node with what inference found for its tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from shapewright.analysis.tensors import qualified
from shapewright.engine.frame import Frame, Region
from shapewright.engine.inference import Inference
from shapewright.engine.simplification import simplified
from shapewright.graph.nodes import Node, shown
from shapewright.graph.tensor import UNKNOWN, Tensor


class NodeContext:
    """A node in one frame, with its tensors simplified by all that the model requires."""

    def __init__(self, inference: Inference, frame: Frame, node: Node) -> None:
        self.inference, self.frame, self.node = inference, frame, node
        self.inputs = [self.tensor(name) if name else None for name in node.inputs]
        self.outputs = [self.tensor(name) if name else UNKNOWN for name in node.outputs]

    def tensor(self, name: str) -> Tensor:
        return final(self.inference, self.frame, name)

    @property
    def op(self) -> str:
        return self.node.op

    @property
    def region(self) -> Region | None:
        return self.frame.regions.get(self.node)

    def attribute(self, name: str, default: Any = None) -> Any:
        return self.node.call.attributes.get(name, default)

    def input(self, at: int) -> Tensor:
        """One that is left out is unknown."""
        return (self.inputs[at] if at < len(self.inputs) else None) or UNKNOWN

    def has(self, at: int) -> bool:
        return at < len(self.inputs) and self.inputs[at] is not None

    def key(self, at: int) -> str:
        """The qualified name of an input."""
        return qualified(self.frame, self.node.inputs[at])

    def output_key(self, port: int) -> str:
        return self.frame.scope.prefix + self.node.outputs[port]

    def described(self, at: int) -> str:
        """An input, for a message."""
        return f"{shown(self.node.inputs[at])} {list(self.input(at).dims or ())}"

    def __str__(self) -> str:
        return f"{self.frame.scope.prefix}{self.node.name} ({self.op})"


def final(inference: Inference, frame: Frame, name: str) -> Tensor:
    """A tensor, simplified by all that the model requires."""
    tensor = frame[name] or UNKNOWN
    if frame.outer is not None:
        tensor = simplified(tensor, frame.scope.facts)
    return simplified(tensor, inference.scope.facts)


def contexts_in(inference: Inference, frame: Frame) -> Iterator[NodeContext]:
    return (NodeContext(inference, frame, node) for node in frame.graph.nodes)
