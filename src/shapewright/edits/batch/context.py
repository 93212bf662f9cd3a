"""What a batching rule works with: where each tensor has the batch, and the patch so far."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from shapewright.algebra import Symbol
from shapewright.analysis.node_context import final
from shapewright.analysis.tensors import qualified
from shapewright.edits import kinds
from shapewright.edits.batch.dims import FRONT, BatchDim, Layouts
from shapewright.edits.builder import Builder
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.patch import Deliver, Feed, Patch, Replace, Rewrite, Value
from shapewright.engine.frame import Frame
from shapewright.errors import ModelError
from shapewright.graph.dtypes import INTEGER_RANGES
from shapewright.graph.nodes import reads_of
from shapewright.graph.tensor import Shape

BatchDims: TypeAlias = Sequence[BatchDim | None]
Rule: TypeAlias = Callable[["Batching", Operation], BatchDims]


class Batching:
    """One walk through the model. `rule` takes the batch through a node."""

    def __init__(self, model: DescribedModel, batch: Symbol, rule: Rule, later: set[str]) -> None:
        self.model, self.batch, self._rule = model, batch, rule
        self.facts = model.inference.scope.facts.given(batch >= 1)
        self.layouts = Layouts(batch, self.facts)
        self.patch = Patch(model.editor.index_type)
        self.found: dict[str, BatchDim] = {}
        # Lists and loop states that only a later node gives a batch. The walk then starts anew.
        self.later = later
        self.lists: dict[str, str] = {}  # the first name of each list, by its later ones
        self.memo: dict[Hashable, Any] = {}

    def walk(self, frame: Frame, inputs: Mapping[str, BatchDim | None]) -> None:
        outer = frame.outer and self.patch.builders.get(id(frame.outer))
        build = Builder(self.patch, frame, self.facts, outer or None)
        for name, dim in inputs.items():
            self._store(build, name, dim, is_input=True)
        for name in frame.graph.inputs:
            x, is_shared = frame[name], not inputs.get(name)
            if x and is_shared and x.dtype in INTEGER_RANGES and len(x.values or ()) == 1:
                build.offer_element(build.tensor(name), x.uniform)
        for node in self.model.operations_of(frame):
            reads = (qualified(frame, name) for name in reads_of(node.node) if name)
            is_passing = isinstance(node.kind, kinds.List | kinds.Identity) or node.frames
            dims = self._rule(self, node) if is_passing or self.found.keys() & reads else ()
            for port, name in enumerate(node.node.outputs):
                self._store(build, name, dims[port] if port < len(dims) else None, is_input=False)

    def _store(self, build: Builder, name: str, dim: BatchDim | None, *, is_input: bool) -> None:
        if not name:
            return
        frame = build.frame
        x = (
            frame[name]
            if is_input and not frame.outer
            else final(self.model.inference, frame, name)
        )
        if dim:
            self.found[frame.scope.prefix + name] = dim
        if x.dims is not None and frame.scope.prefix + name not in self.lists:
            build.offer(build.tensor(name), self.layouts.shape(x.dims, dim), is_input=is_input)

    def builder(self, node: Operation) -> Builder:
        return self.patch.builder(node.frame)

    def shape_of(self, frame: Frame, name: str) -> Shape:
        dims = final(self.model.inference, frame, name).dims
        if dims is None:
            raise ModelError(f"the rank of {name} is not known")
        return dims

    def input_shape(self, node: Operation, at: int) -> Shape:
        return self.shape_of(node.frame, node.node.inputs[at])

    def output_shape(self, node: Operation, port: int = 0) -> Shape:
        return self.shape_of(node.frame, node.node.outputs[port])

    def dim(self, node: Operation, at: int) -> BatchDim | None:
        return self.found.get(node.key(at)) if node.has(at) else None

    def batched(self, node: Operation) -> dict[int, BatchDim]:
        return {at: dim for at in range(len(node.inputs)) if (dim := self.dim(node, at))}

    def refuse(self, node: Operation, reason: str) -> NoReturn:
        raise ModelError(f"{node} {reason}")

    def moved(self, node: Operation, at: int, dim: BatchDim) -> Value:
        build, source = self.builder(node), self.dim(node, at)
        x = build.operand(node, at)
        if source == dim:
            return x
        return self.layouts.move(build, x, self.input_shape(node, at), source, dim)

    def aligned(self, node: Operation, at: int, rank: int) -> Value:
        """An operand at FRONT, with axes of size 1 added so that it broadcasts as at this rank."""
        build, dims, dim = self.builder(node), self.input_shape(node, at), self.dim(node, at)
        if dim is None:
            return build.operand(node, at)
        if len(dims) == rank:
            return self.moved(node, at, FRONT)
        is_first = self.layouts.lead(dims, dim) == 1
        x = build.operand(node, at) if is_first else self.moved(node, at, FRONT)
        return build.reshape(x, (self.batch, *[1] * (rank - len(dims)), *dims))

    def bring(self, node: Operation, at: int, dim: BatchDim) -> None:
        if dim != self.dim(node, at):
            self.feed(node, at, self.moved(node, at, dim))

    def feed(self, node: Operation, at: int, value: Value) -> None:
        self.patch.add(Feed(node, at, value))

    def rewrite(self, node: Operation, kind: kinds.Kind) -> None:
        self.patch.add(Rewrite(node, kind))

    def replace(self, node: Operation, value: Value, port: int = 0) -> None:
        self.patch.add(Replace(node, port, value))

    def result(self, frame: Frame, at: int) -> BatchDim | None:
        return self.found.get(qualified(frame, frame.graph.outputs[at]))

    def deliver(self, frame: Frame, at: int, dim: BatchDim | None) -> None:
        name, source, build = (
            frame.graph.outputs[at],
            self.result(frame, at),
            self.patch.builder(frame),
        )
        if name and dim is not None and dim != source:
            shape = self.shape_of(frame, name)
            moved = self.layouts.move(build, build.tensor(name), shape, source, dim)
            self.patch.add(Deliver(frame, at, moved))
