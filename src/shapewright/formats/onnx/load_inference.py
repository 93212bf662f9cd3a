"""Nodes that keep a model from loading, although the side or loop that holds them need not run.

onnxruntime infers shapes as it loads, in every nested graph. It knows only numbers: those of the
file's declarations, and what follows from them. It infers again once it has folded constants.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

from shapewright.engine.at_load import LoadFault, Seen, outputs_at_load, surest
from shapewright.engine.frame import Frame
from shapewright.formats.onnx.tensors import read_declared
from shapewright.graph.nodes import Model, Node
from shapewright.graph.records import Site
from shapewright.graph.tensor import Tensor

# The loader refuses whatever their rules do.
_CHECKED_NAMES = """
    Add And ArgMax ArgMin Concat Div Equal Flatten Greater GreaterOrEqual Less LessOrEqual
    LogSoftmax MatMul Max Mean Min Mul Or Pow ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
    ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Softmax Squeeze Sub Sum
    Where Xor
"""
# It finds every number that their rules do.
_INFERRED_NAMES = """
    Abs AveragePool BatchNormalization Cast Clip Constant Conv Erf Exp Gather Gemm GlobalAveragePool
    Identity LeakyRelu Log MaxPool Neg Not Relu Sigmoid Sqrt Tanh Transpose Unsqueeze
"""
_CHECKED = {*_CHECKED_NAMES.split()}
_INFERRED = {*_CHECKED, *_INFERRED_NAMES.split()}
# Unless it knows all the numbers that steer them, it finds no more than a rank.
_STEERED = ("Pad", "Slice", "Tile", "TopK")
_FIRST_CHECKED_OPSET = 13


def load_fault(model: Model, frame: Frame) -> LoadFault | None:
    """`frame` lends only its tree of graphs."""
    first = _Loader(model, frame, None)
    return surest((*first.faults, *_Loader(model, frame, first.main).faults))


class _Loader:
    """One round of inference. A second one folds constants, and gets what the first has seen."""

    main: ChainMap[str, Seen]

    def __init__(self, model: Model, frame: Frame, unfolded: Mapping[str, Seen] | None) -> None:
        self._model, self._unfolded, self._folds = model, unfolded or {}, unfolded is not None
        self.faults: list[LoadFault] = []
        self._results: dict[Hashable, Sequence[Tensor] | str] = {}
        self._graph(frame, ChainMap(), None, ())

    def _graph(
        self,
        frame: Frame,
        outer: ChainMap[str, Seen],
        holder: Site | None,
        arguments: Sequence[Seen],
    ) -> list[Seen]:
        graph, seen = frame.graph, outer.new_child()
        declared = dict(_declared(frame))
        if holder is None:
            self.main = seen
        for name, x in graph.constants.items():
            is_fed = holder is None and name in self._model.defaults
            seen[name] = Seen() if is_fed else Seen(x.dtype, x.pattern, x.values, True)
        for name, given in zip(graph.inputs, chain(arguments, repeat(None)), strict=False):
            claim = declared.get(name)
            seen[name] = _merged(given, claim) if given else claim or Seen()
        for node in graph.nodes:
            site, inputs = Site(frame.scope.prefix, node), [seen.get(n) for n in node.inputs]
            if node.call.graphs:
                outputs = self._region(frame, node, seen, holder or site)
            else:
                outputs = self._node(site, inputs, holder)
            for name, y in zip(node.outputs, chain(outputs, repeat(Seen())), strict=False):
                if name:
                    seen[name] = _merged(y, declared.get(name))
        return [seen.get(name, Seen()) for name in graph.outputs]

    def _region(
        self, frame: Frame, node: Node, seen: ChainMap[str, Seen], holder: Site
    ) -> list[Seen]:
        if (region := frame.regions.get(node)) is None:
            return []
        frames = region.frames
        inputs = [seen.get(name, Seen())._replace(is_sure=False) for name in node.inputs]
        if region.kind == "call":
            return self._graph(frames[0], ChainMap(), holder, inputs)
        if node.op == "Scan" and node.call.attributes["opset"] >= 9:
            return _scanned(node, inputs, partial(self._graph, frames[0], seen, holder))
        if node.op == "If" and self._folds and inputs[0].values:
            taken, other = frames if inputs[0].values[0] else frames[::-1]
            if holder.node is not node:
                self._graph(other, seen, holder, ())
            elif _has_folds(other):
                # The main graph's If goes at once, so this side is seen only as it is folded.
                outer = {
                    name: seen[name] if seen[name].values else self._unfolded.get(name, Seen())
                    for name in other.graph.captures
                    if name in seen
                }
                self._graph(other, ChainMap(outer), holder, ())
            return self._graph(taken, seen, holder, ())
        results = [self._graph(inner, seen, holder, ()) for inner in frames]
        sides = zip(*results, strict=False) if node.op == "If" else ()
        return [_joined(side[0], side[-1]) for side in sides]

    def _node(self, site: Site, inputs: list[Seen | None], holder: Site | None) -> list[Seen]:
        node = site.node
        is_sure = not self._folds and all(x.is_sure for x in inputs if x)
        is_sure &= node.call.attributes.get("opset", 0) >= _FIRST_CHECKED_OPSET
        if node.op == "Gather" and not (self._folds and inputs[0] and inputs[0].values):
            inputs = [x and x._replace(values=None) for x in inputs]  # no index is checked
        if (key := (node.call, *inputs)) not in self._results:
            self._results[key] = outputs_at_load(node, inputs)
        if isinstance(outputs := self._results[key], str):
            if holder and node.op != "Pad":  # only its kernel looks at the amounts
                fault = LoadFault(site, holder, outputs, is_sure and node.op in _CHECKED)
                self.faults.append(fault)
            return []
        keeps_values = self._folds or node.op == "Constant"
        is_sure &= node.op in _INFERRED
        if node.op in _STEERED and any(x and _lacks_numbers(x) for x in inputs[1:]):
            return [Seen(y.dtype, y.pattern and (None,) * len(y.pattern)) for y in outputs]
        return [
            Seen(y.dtype, y.pattern, y.values if keeps_values and y.is_constant else None, is_sure)
            for y in outputs
        ]


def _lacks_numbers(x: Seen) -> bool:
    return x.values is None and x.dtype in ("int32", "int64")


def _has_folds(frame: Frame) -> bool:
    made = (frame[node.outputs[0]] for node in frame.graph.nodes if node.op != "Constant")
    return any(y is not None and y.is_constant for y in made)


def _scanned(
    node: Node, inputs: Sequence[Seen], body: Callable[[Sequence[Seen]], list[Seen]]
) -> list[Seen]:
    attributes, length = node.call.attributes, None
    state = [Seen(x.dtype, x.pattern) for x in inputs[: -attributes["num_scan_inputs"]]]
    slices = []
    for x, axis in zip(inputs[len(state) :], _axes(attributes, "input"), strict=False):
        dims = list(x.pattern or ())
        size = dims.pop(axis % len(dims)) if dims else None
        length = length if size is None else size
        slices.append(Seen(x.dtype, tuple(dims) if x.pattern else None))
    results, stacks = body([*state, *slices]), []
    for y, axis in zip(results[len(state) :], _axes(attributes, "output"), strict=False):
        dims = list(y.pattern or ())
        dims.insert(axis % (len(dims) + 1), length)
        stacks.append(Seen(y.dtype, None if y.pattern is None else tuple(dims)))
    return [*state, *stacks]


def _axes(attributes: Mapping[str, Any], side: str) -> Iterable[int]:
    return attributes.get(f"scan_{side}_axes") or repeat(0)


def _declared(frame: Frame) -> Iterator[tuple[str, Seen]]:
    source = frame.graph.source
    if hasattr(source, "initializer"):  # a function declares nothing
        for value in (*source.value_info, *source.output, *source.input):
            claim = read_declared(value.type)
            if claim.kind == "tensor" and claim.dims is not None:
                pattern = tuple(n if isinstance(n, int) else None for n in claim.dims)
                yield value.name, Seen(claim.dtype, pattern, is_sure=True)


def _merged(y: Seen, declared: Seen | None) -> Seen:
    """A declaration adds its numbers. One that contradicts costs the tensor its shape."""
    if declared is None or declared.pattern is None:
        return y
    if y.pattern == declared.pattern:
        return y._replace(is_sure=True)
    if y.pattern is None:
        return declared._replace(is_sure=y.is_sure)
    pairs = list(zip(y.pattern, declared.pattern, strict=False))
    if len(y.pattern) != len(declared.pattern) or any(
        None not in p and p[0] != p[1] for p in pairs
    ):
        return Seen(y.dtype)
    return y._replace(pattern=tuple(b if a is None else a for a, b in pairs))


def _joined(a: Seen, b: Seen) -> Seen:
    if a.pattern is None or b.pattern is None or len(a.pattern) != len(b.pattern):
        return Seen(a.dtype)
    pairs = zip(a.pattern, b.pattern, strict=True)
    return Seen(a.dtype, tuple(n if n == other else None for n, other in pairs))
