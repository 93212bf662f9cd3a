"""A model's nodes in neutral terms, with who makes and who reads each tensor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy

import numpy as np

from shapewright.analysis.node_context import NodeContext, final
from shapewright.analysis.tensors import owner, qualified
from shapewright.edits import kinds
from shapewright.edits.editor import MOST_ELEMENTS, ModelEditor
from shapewright.edits.functions import FUNCTIONS, Array
from shapewright.edits.kind_values import estimates_of
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.graph.nodes import Node, reads_of
from shapewright.graph.tensor import Tensor

_UNDESCRIBED = kinds.Description(kinds.Opaque(), ())
_FARTHEST = 24  # nodes that a search through the neighbours looks at


class Operation(NodeContext):
    """A node with its description."""

    def __init__(self, editor: ModelEditor, inference: Inference, frame: Frame, node: Node) -> None:
        super().__init__(inference, frame, node)
        # A malformed node may lack the outputs by which it would be described.
        self.description = editor.describe(self) if node.outputs else _UNDESCRIBED
        self.kind = self.description.kind
        self.data = tuple(at for at in self.description.data if self.has(at))

    @property
    def name(self) -> str:
        return self.frame.scope.prefix + self.node.name

    @property
    def function(self) -> str:
        """What it computes from each element, or "" if that is not known."""
        return self.kind.function if isinstance(self.kind, kinds.Elementwise) else ""

    @property
    def frames(self) -> tuple[Frame, ...]:
        if isinstance(self.kind, kinds.Call):
            return (self.kind.frame,)
        return self.kind.frames if isinstance(self.kind, kinds.Branch | kinds.Loop) else ()


class DescribedModel:
    """An inferred model with a neutral kind for each node, as the passes read it.

    Tensors go by their qualified names. Nodes that the outputs do not need are left out.
    """

    def __init__(self, editor: ModelEditor, inference: Inference) -> None:
        self.editor, self.inference = editor, inference
        self.operations: list[Operation] = []  # those in a node's graphs follow it
        self.makers: dict[str, Operation] = {}
        self.readers: dict[str, list[tuple[Operation, int]]] = defaultdict(list)
        self.constants: set[str] = set()  # what no input has a part in
        self.variables: set[str] = set()  # the constants that variables have a part in
        self.results: set[str] = set()  # what nested graphs give, unless they only pass it on
        self._by_frame: dict[int, list[Operation]] = {}
        self._sources: dict[str, tuple[Frame, str]] = {}  # of what is only passed on
        self._estimates: dict[str, Array | None] = {}
        self._add(inference.frame)

    def has_unread_weights(self) -> bool:
        """Such as variables, whose values cannot be held against another file's."""
        return bool(self.variables) or any(
            node.input(at).dtype not in ("object", "string") and self.array(node, at) is None
            for key, readers in self.readers.items()
            if key in self.constants
            if key not in self.makers or isinstance(self.makers[key].kind, kinds.Constant)
            for node, at in readers[:1]
        )

    def operations_of(self, frame: Frame) -> list[Operation]:
        return self._by_frame[id(frame)]

    def _add(self, frame: Frame) -> None:
        prefix, own = frame.scope.prefix, self._by_frame.setdefault(id(frame), [])
        fed = {*self.inference.inputs, *self.inference.model.defaults} if not frame.outer else ()
        self.constants.update(prefix + name for name in frame.graph.constants if name not in fed)
        for node in frame.graph.nodes:
            if node.call.is_idle:
                continue
            own.append(operation := Operation(self.editor, self.inference, frame, node))
            self.operations.append(operation)
            outputs = [prefix + name for name in node.outputs if name]
            self.makers.update(dict.fromkeys(outputs, operation))
            for at in operation.data:
                self.readers[operation.key(at)].append((operation, at))
            self._link(operation)
            reads = [qualified(frame, name) for name in reads_of(node) if name]
            kind = operation.kind
            if isinstance(kind, kinds.Constant) or (
                reads and not operation.frames and self.constants.issuperset(reads)
            ):
                self.constants.update(outputs)
                if kind == kinds.Constant(True) or not self.variables.isdisjoint(reads):
                    self.variables.update(outputs)
            for inner in operation.frames:
                self._add(inner)
                self.results.update(qualified(inner, name) for name in inner.graph.outputs)
            if isinstance(kind, kinds.Loop):
                body = kind.frames[-1]
                same = (c.result for c in kind.carried if self.is_invariant(kind, c))
                self.results -= {qualified(body, body.graph.outputs[at]) for at in same}

    def _link(self, node: Operation) -> None:
        """Notes the tensors that are an operand of this node under another name."""
        kind, links = node.kind, list[tuple[Frame, str, int]]()
        if isinstance(kind, kinds.Identity):
            links += [
                (node.frame, *pair) for pair in zip(node.node.outputs, node.data, strict=False)
            ]
        elif isinstance(kind, kinds.Call | kinds.Branch):
            operands = node.data[isinstance(kind, kinds.Branch) :]
            for inner in node.frames:
                links += [
                    (inner, *pair) for pair in zip(inner.graph.inputs, operands, strict=False)
                ]
        elif isinstance(kind, kinds.Loop):
            for carried in kind.carried:
                if self.is_invariant(kind, carried):
                    pairs = zip(kind.frames, carried.names, strict=True)
                    links += [(inner, name, carried.operand) for inner, name in pairs]
        for frame, name, at in links:
            if name and node.has(at):
                key, source = frame.scope.prefix + name, node.key(at)
                self._sources[key] = self.source(node.frame, node.node.inputs[at])
                for known in (self.constants, self.variables):
                    known.update([key] if source in known else ())

    def is_invariant(self, loop: kinds.Loop, carried: kinds.Carried) -> bool:
        """Whether the body only passes the value on."""
        body = loop.frames[-1]
        name = body.graph.outputs[carried.result]
        for frame in reversed(loop.frames):
            for node in reversed(frame.graph.nodes):
                if node.outputs[:1] == [name] and name not in carried.names:
                    passing = Operation(self.editor, self.inference, frame, node)
                    if not (isinstance(passing.kind, kinds.Identity) and passing.data):
                        return False
                    name = node.inputs[passing.data[0]]
        return bool(name) and name in carried.names

    def source(self, frame: Frame, name: str) -> tuple[Frame, str]:
        """Where a tensor that is only passed on comes from."""
        return self._sources.get(qualified(frame, name)) or (owner(frame, name), name)

    def redescribed(self, node: Operation, inputs: list[Tensor | None]) -> kinds.Kind:
        """The node's kind if it had these inputs."""
        other = copy(node)
        other.inputs = inputs
        return self.editor.describe(other).kind

    def array(self, node: Operation, at: int, *, computes: bool = False) -> Array | None:
        """The elements of an operand that is constant, or a function of each element of some.

        They serve to recognise a constant, so they may be rounded otherwise than in the runtime.
        What is written into a model comes from `constant_folding`, which is exact.
        With `computes`, it also computes joins, repeats and the like, which one export of a source
        may have folded and another not.
        """
        frame, name = self.source(node.frame, node.node.inputs[at])
        x, key = final(self.inference, frame, name), frame.scope.prefix + name
        if x.is_constant and hasattr(np, x.dtype or ""):
            return np.array(x.values, x.dtype).reshape(x.fixed_shape)
        if key not in self.constants or key in self.variables:
            return None
        maker = self.makers.get(key)
        if maker is None or isinstance(maker.kind, kinds.Constant):
            return self.editor.array(frame, name)
        is_reshape = isinstance(maker.kind, kinds.Reshape | kinds.Regroup)
        if x.dims is None or not (is_reshape or maker.function):
            return self._computed(maker, name) if computes and x.dims is not None else None
        operands = [self.array(maker, n, computes=computes) for n in maker.data]
        arrays = [array for array in operands if array is not None]
        is_by_axis = maker.function == "dequantize" and any(a.size > 1 for a in arrays[1:])
        if len(arrays) < len(operands) or is_by_axis or maker.description.numbers:
            return None
        with np.errstate(all="ignore"):
            result = np.asarray(arrays[0] if is_reshape else FUNCTIONS[maker.function](*arrays))
            dtype = x.dtype if hasattr(np, x.dtype or "") else "float32"
            return result.astype(dtype).reshape(x.fixed_shape)

    def _computed(self, node: Operation, name: str) -> Array | None:
        """An output of a node that reads only constants."""
        sizes = (y.size if y.dims is not None else None for y in node.outputs)
        if not all(isinstance(size, int) and 0 < size <= MOST_ELEMENTS for size in sizes):
            return None
        port, shapes = node.node.outputs.index(name), [y.fixed_shape for y in node.outputs]
        dtype, key = node.outputs[port].dtype, node.output_key(port)
        if key not in self._estimates:
            self._estimates[key] = None
            operands = [self.array(node, at, computes=True) for at in node.data]
            arrays = [array for array in operands if array is not None]
            if len(arrays) == len(operands) and hasattr(np, dtype or ""):
                # Indices may be out of range in a node that never runs.
                with suppress(IndexError, ValueError), np.errstate(all="ignore"):
                    found = estimates_of(node.description, arrays, shapes)
                    self._estimates[key] = np.asarray(found[port], dtype) if found else None
        return self._estimates[key]

    def has_weights(self, node: Operation) -> bool:
        return any(
            node.has(at) and node.key(at) in self.constants for at in node.description.weights
        )

    def before(
        self, node: Operation, at: int, passes: Callable[[Operation], bool]
    ) -> Iterator[Operation]:
        """The nearest nodes upstream of an operand, looking through those that `passes`."""
        pending = [(node, at)]
        for _ in range(_FARTHEST):
            if not pending:
                return
            reader, at = pending.pop(0)
            frame, name = self.source(reader.frame, reader.node.inputs[at])
            key = frame.scope.prefix + name
            if key in self.makers and key not in self.constants:
                if passes(maker := self.makers[key]):
                    pending += [(maker, n) for n in maker.data]
                else:
                    yield maker

    def after(
        self, node: Operation, passes: Callable[[Operation], bool]
    ) -> Iterator[tuple[Operation, int]]:
        """The nearest nodes downstream, each with the operand that is reached."""
        pending = [node]
        for _ in range(_FARTHEST):
            if not pending:
                return
            maker = pending.pop(0)
            for port in range(len(maker.outputs)):
                for reader, at in self.readers.get(maker.output_key(port), ()):
                    if isinstance(reader.kind, kinds.Identity) or passes(reader):
                        pending.append(reader)
                    elif not isinstance(reader.kind, kinds.ShapeOf):
                        yield reader, at
