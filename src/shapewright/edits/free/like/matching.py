"""Pairs the nodes of two exports by their structure, from the outputs back to the inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

from shapewright.analysis.node_context import final
from shapewright.analysis.tensors import owner
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.free.like.parameters import idle, layout
from shapewright.engine.frame import Frame
from shapewright.errors import ModelError
from shapewright.graph.nodes import shown
from shapewright.graph.tensor import Tensor

NEUTRAL = {"multiply": 1, "divide": 1, "power": 1, "add": 0, "subtract": 0}
_RESHAPES = kinds.Reshape | kinds.Regroup
_OPTIONAL = kinds.Slice | kinds.Pad | kinds.Tile | kinds.Broadcast | kinds.Scale | kinds.Resize
_LONGEST_RUN = 64  # of nodes that may each be left out


class DifferenceError(ModelError):
    """Two files are not exports of one source."""

    def __init__(self, text: str, *, is_optional: bool = False) -> None:
        super().__init__(text)
        self.is_optional = is_optional  # it is a node that may do nothing at the model's sizes


class Twin(NamedTuple):
    """A node as the other export has it."""

    node: Operation
    is_absent: bool = False  # it did nothing there; `node` is ours, with the numbers for that


class End(NamedTuple):
    """A tensor, in the frame that owns it."""

    frame: Frame
    name: str

    @property
    def key(self) -> str:
        return self.frame.scope.prefix + self.name


class Matching:
    """A node has several twins where our export has merged equal nodes.

    Raises:
        DifferenceError: With the difference that is nearest to the outputs.
    """

    def __init__(self, ours: DescribedModel, theirs: DescribedModel) -> None:
        self._ours, self._theirs = ours, theirs
        self.twins: dict[Operation, list[Twin]] = defaultdict(list)
        self.results: list[tuple[End, End]] = []  # of the model and of its nested graphs
        self._pending: list[tuple[End, End]] = []
        self._paired: set[tuple[Operation, Operation]] = set()
        self._inputs = {(name, name) for name in ours.inference.bound.tensors}
        self._inputs |= {(name, name) for name in ours.inference.model.defaults}
        a, b = ours.inference, theirs.inference
        if len(a.outputs) != len(b.outputs):
            raise DifferenceError(f"it has {len(b.outputs)} outputs, not {len(a.outputs)}")
        # An exporter may number the outputs as it numbers the nodes.
        keys = a.outputs if a.outputs.keys() == b.outputs.keys() else b.outputs
        self._add_results(a.frame, [*a.outputs.values()], b.frame, [b.outputs[k] for k in keys])
        seen = set()
        while self._pending:
            mine, other = self._pending.pop()
            if (mine.key, other.key) not in seen:
                seen.add((mine.key, other.key))
                self._match(mine, other)

    def _add_results(self, a: Frame, ours: Sequence[str], b: Frame, theirs: Sequence[str]) -> None:
        pairs = [(_end(a, x), _end(b, y)) for x, y in zip(ours, theirs, strict=False) if x and y]
        # A function may have results that its caller does not need.
        unused = {y for node in a.graph.nodes if node.call.is_idle for y in node.outputs}
        pairs = [(mine, other) for mine, other in pairs if mine.name not in unused]
        self.results += pairs
        self._pending += pairs

    def _match(self, mine: End, other: End) -> None:
        ours, theirs = self._ours, self._theirs
        # How much of a constant an exporter folds may depend on its size.
        if mine.key in ours.constants or other.key in theirs.constants:
            a, b = ours.makers.get(mine.key), theirs.makers.get(other.key)
            if a and b and _is_alike(a, b):
                self._pair(a, b)
            elif not (_is_fixed(ours, mine) and _is_fixed(theirs, other)):
                raise self._difference(mine, other)
            return
        (run, start), (other_run, other_start) = _run(ours, mine), _run(theirs, other)
        if not run and not other_run:
            self._match_makers(mine, other)
            return
        pairs = self._aligned(run, other_run)
        if pairs is None:
            ends = [
                [*(_output(n) for n in own), s]
                for own, s in ((run, start), (other_run, other_start))
            ]
            same = zip(run, other_run, strict=False)
            at = next((at for at, pair in enumerate(same) if not _is_alike(*pair)), len(run))
            at = min(at, len(other_run))
            raise self._difference(ends[0][at], ends[1][at])
        for node, at in zip(run, pairs, strict=True):
            if at >= 0:
                self._pair(node, other_run[at])
            else:
                below = other_run[~at:]
                end = _output(below[0]) if below else other_start
                self.twins[node].append(_absent(ours, node, _tensor(theirs, end)))
        self._pending.append((start, other_start))

    def _match_makers(self, mine: End, other: End) -> None:
        a, b = self._ours.makers.get(mine.key), self._theirs.makers.get(other.key)
        if a and b and _is_alike(a, b):
            if a.node.outputs.index(mine.name) == b.node.outputs.index(other.name):
                self._pair(a, b)
                return
        elif not a and not b and (mine.key, other.key) in self._inputs:
            return
        raise self._difference(mine, other)

    def _pair(self, a: Operation, b: Operation) -> None:
        if (a, b) in self._paired:
            return
        self._paired.add((a, b))
        self.twins[a].append(Twin(b))
        passed = _passed(self._ours, a) if a.output_key(0) not in self._ours.constants else None
        for x, y in zip(a.data, b.data, strict=True):
            if x != passed:  # the run that it is a part of goes on there
                self._pending.append((_operand(a, x), _operand(b, y)))
        # In a loop, a bound may be computed from the trip and from constants of its own.
        for at in range(len(a.inputs)) if a.frame.outer and a.op == b.op else ():
            is_setting = at not in a.data and a.has(at) and b.has(at)
            if is_setting and not (a.input(at).is_constant or b.input(at).is_constant):
                self._pending.append((_operand(a, at), _operand(b, at)))
        for ours, theirs in zip(a.frames, b.frames, strict=True):
            names = zip(ours.graph.inputs, theirs.graph.inputs, strict=False)
            self._inputs.update((End(ours, x).key, End(theirs, y).key) for x, y in names)
            self._add_results(ours, ours.graph.outputs, theirs, theirs.graph.outputs)

    def _aligned(self, ours: list[Operation], theirs: list[Operation]) -> tuple[int, ...] | None:
        """The place of each node's twin. `~n` says that it is absent, and would come before n."""

        @cache
        def rest(a: int, b: int) -> tuple[int, ...] | None:
            has_ours, has_theirs = a < len(ours), b < len(theirs)
            if not has_ours and not has_theirs:
                return ()
            is_pair = has_ours and has_theirs and _is_alike(ours[a], theirs[b])
            if is_pair:  # two slices in a row may cut two axes
                own, other = _touched(ours[a]), _touched(theirs[b])
                is_pair = bool(own & other) or not (own and other)
            if is_pair and (found := rest(a + 1, b + 1)) is not None:
                return (b, *found)
            is_idle = has_theirs and _does_nothing(self._theirs, theirs[b])
            if is_idle and (found := rest(a, b + 1)) is not None:
                return found
            if has_ours and (found := rest(a + 1, b)) is not None:
                return (~b, *found)
            return None

        return rest(0, 0)

    def _difference(self, mine: End, other: End) -> DifferenceError:
        ours, theirs = _maker(self._ours, mine), _maker(self._theirs, other)
        text = f"it has {theirs} where the model has {ours}"
        node = self._theirs.makers.get(other.key)
        if (
            node is None
            or other.key in self._theirs.constants
            or _passed(self._theirs, node) is None
        ):
            return DifferenceError(text)
        return DifferenceError(text, is_optional=True)


def _maker(model: DescribedModel, end: End) -> str:
    kind = "constant" if end.key in model.constants else "input"
    return str(model.makers.get(end.key) or f"the {kind} {shown(end.name)}")


def _end(frame: Frame, name: str) -> End:
    return End(owner(frame, name), name)


def _operand(node: Operation, at: int) -> End:
    return _end(node.frame, node.node.inputs[at])


def _output(node: Operation) -> End:
    return End(node.frame, node.node.outputs[0])


def _tensor(model: DescribedModel, end: End) -> Tensor:
    return final(model.inference, end.frame, end.name)


def _is_fixed(model: DescribedModel, end: End) -> bool:
    return end.key in model.constants or _tensor(model, end).is_constant


def _is_alike(a: Operation, b: Operation) -> bool:
    if isinstance(a.kind, _RESHAPES) and isinstance(b.kind, _RESHAPES):
        return len(a.outputs[0].dims or ()) == len(b.outputs[0].dims or ())

    def form(node: Operation) -> object:
        # A call may go by the name of its function, which an exporter numbers.
        op = "" if isinstance(node.kind, kinds.Call) else node.op
        counts = len(node.data), len(node.outputs), len(node.frames)
        return op, type(node.kind), layout(node.kind), counts

    return form(a) == form(b)


def _passed(model: DescribedModel, node: Operation) -> int | None:
    """The operand that the node passes on at some sizes, at which an exporter may drop it."""
    kind = node.kind
    if len(node.outputs) != 1 or not node.data:
        return None
    if node.function in NEUTRAL and len(node.data) == 2:
        numbers = [at for at in node.data if _is_number(model, node, at)]
        either = node.function in ("add", "multiply")
        others = [at for at in node.data[: 1 + either] if at not in numbers]
        return others[0] if numbers and others else None
    is_pool = isinstance(kind, kinds.Window) and kind.function != "convolution"
    is_optional = isinstance(kind, _OPTIONAL) and not node.description.weights
    is_plain = isinstance(kind, _RESHAPES | kinds.Identity) or node.function == "cast"
    return node.data[0] if is_pool or is_optional or is_plain else None


def _is_number(model: DescribedModel, node: Operation, at: int) -> bool:
    x = node.input(at)
    return node.key(at) in model.constants and x.dims is not None and x.size == 1


def _run(model: DescribedModel, end: End) -> tuple[list[Operation], End]:
    """The nodes before a tensor that an exporter may drop, last first, and where they start."""
    nodes: list[Operation] = []
    while len(nodes) < _LONGEST_RUN and end.key not in model.constants:
        node = model.makers.get(end.key)
        if node is None or (at := _passed(model, node)) is None:
            break
        nodes.append(node)
        end = _operand(node, at)
    return nodes, end


def _touched(node: Operation) -> set[int]:
    """The axes whose length it changes."""
    pairs = zip(node.input(node.data[0]).dims or (), node.outputs[0].dims or (), strict=False)
    is_by_axis = isinstance(node.kind, _OPTIONAL)
    return {at for at, (a, b) in enumerate(pairs) if a != b and is_by_axis}


def _does_nothing(model: DescribedModel, node: Operation) -> bool:
    at = _passed(model, node)
    assert at is not None
    x, y, kind = node.input(at), node.outputs[0], node.kind
    if (x.dtype, x.dims) != (y.dtype, y.dims):
        return False
    if node.function in NEUTRAL:
        [number] = (model.array(node, n) for n in node.data if n != at)
        return number is not None and number.item() == NEUTRAL[node.function]
    if isinstance(kind, kinds.Slice):
        return all(bounds.step == 1 for bounds in kind.bounds)
    return not isinstance(kind, kinds.Pad | kinds.Window) or kind == idle(kind, x.dims or ())


def _absent(model: DescribedModel, node: Operation, x: Tensor) -> Twin:
    other, passed = copy(node), _passed(model, node)
    other.inputs = [x if at == passed else own for at, own in enumerate(node.inputs)]
    other.outputs, other.kind = [x], idle(node.kind, x.dims or ())
    return Twin(other, is_absent=True)
