"""Holds a solution against another export: every shape, number and constant, at its sizes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from shapewright.algebra import Size
from shapewright.analysis.node_context import final
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.free import constants
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.formulas import is_near, value_of
from shapewright.edits.free.like.export import Matched
from shapewright.edits.free.like.matching import End, Twin
from shapewright.edits.free.like.parameters import parameters
from shapewright.edits.free.questions import Address
from shapewright.edits.free.resolution import Resolution
from shapewright.edits.free.system import Number
from shapewright.edits.free.tabulation import is_same, table_at, with_numbers
from shapewright.edits.functions import Array
from shapewright.graph.nodes import shown


class Difference(NamedTuple):
    text: str
    address: Address | None = None  # of a number that should have been a question


def other_weights(other: Matched) -> Iterator[str]:
    """The learned constants that differ, and the attributes that no size accounts for."""
    makers = constants.weight_makers(other.ours)
    for node in other.ours.operations:
        twin = other.twin(node)
        if twin is None or twin.is_absent:
            continue
        for at, there in zip(node.data, twin.node.data, strict=True):
            is_weight = at in node.description.weights or node in makers
            if is_weight and node.key(at) in other.ours.constants:
                ours, theirs = node.input(at), twin.node.input(there)
                if ours.dims == theirs.dims and not _agree(
                    other.ours.array(node, at), other.array(node, at), ours.dtype
                ):
                    yield f"it has other weights in {node.described(at)}, at {node}"
        yield from _other_attributes(node, twin.node)


def _other_attributes(node: Operation, twin: Operation) -> Iterator[str]:
    if node.frames or node.op != twin.op or isinstance(node.kind, kinds.Constant | kinds.List):
        return
    # Otherwise the numbers are parameters, which are compared once they are solved.
    is_fixed = (node.kind, node.description.numbers) == (twin.kind, twin.description.numbers)
    is_fixed &= not isinstance(node.kind, kinds.Identity | kinds.Reshape | kinds.Split)
    for name, ours in node.node.call.attributes.items():
        theirs, parts = twin.attribute(name, ours), ours if isinstance(ours, tuple) else (ours,)
        is_numeric = is_fixed and all(isinstance(part, int | float) for part in parts)
        is_mode = isinstance(ours, str) and not isinstance(node.kind, kinds.Opaque)
        if (is_numeric or is_mode) and not name.startswith("_") and repr(ours) != repr(theirs):
            yield f"{node} has {name}={theirs} there, and {ours} in the model"


def _agree(ours: Array | None, theirs: Array | None, dtype: str | None) -> bool:
    return ours is None or theirs is None or is_same(ours, theirs, dtype, is_stored=True)


def same_results(other: Matched) -> bool:
    """Whether each result that is a stored constant is known to be the same in both files."""

    def stored(model: DescribedModel, end: End) -> Array | None:
        frame, name = model.source(*end)
        x = final(model.inference, frame, name)
        return np.array(x.values) if x.is_constant else model.editor.array(frame, name)

    ends = (pair for pair in other.results if pair[0].key in other.ours.constants)
    pairs = ((stored(other.ours, ours), stored(other.model, theirs)) for ours, theirs in ends)
    return all(
        a is not None and b is not None and _agree(a.ravel(), b.ravel(), None) for a, b in pairs
    )


class Check:
    def __init__(self, resolution: Resolution, other: Matched) -> None:
        self._answers, self._solution, self._other = resolution.answers, resolution.solution, other
        self._system = system = resolution.solution.system
        self._kinds = {template.node: template.wanted for template in system.templates}
        self._indices = {node: size for node, _, size in system.indices}
        self._tables = {(table.node, table.operand): table for table in system.tables}
        self._numbers: dict[Operation, list[Number]] = defaultdict(list)
        for number in system.numbers:
            self._numbers[number.node].append(number)

    def differences(self) -> Iterator[Difference]:
        """In the order of the nodes."""
        for node in self._system.model.operations:
            keys = [node.output_key(port) for port, name in enumerate(node.node.outputs) if name]
            # The others make constants, which are compared where they are read.
            if any(key in self._system.values for key in keys):
                for twin in self._other.twins.get(node, ()):
                    yield from self._parameters(node, twin.node)
                    yield from self._shapes(node, twin.node)
                    yield from self._plain_numbers(node, twin)
                    yield from self._constants(node, twin)

    def _value(self, size: Size) -> int | None:
        return self._other.value(self._solution.value(size))

    def _parameters(self, node: Operation, twin: Operation) -> Iterator[Difference]:
        settings = (at for at in range(len(node.inputs)) if node.has(at) and at not in node.data)
        is_computed = any(node.key(at) in self._system.values for at in settings)
        if is_computed and node not in self._kinds:
            return
        ours = {
            place: self._value(size)
            for place, size in parameters(self._kinds.get(node, node.kind)).items()
        }
        theirs: dict[tuple[str, int], Size | None] = {**parameters(twin.kind)}
        if node in self._indices and isinstance(node.kind, kinds.Gather):
            ours["index", node.kind.axis] = self._value(self._indices[node])
            theirs["index", node.kind.axis] = twin.input(twin.data[1]).uniform
        dims = twin.input(twin.data[0]).dims if twin.data else None
        for place, found in ours.items():
            (name, at), wanted = place, theirs.get(place)
            if found is None or not isinstance(wanted, int) or found == wanted:
                continue
            whole = dims[at] if dims and at < len(dims) else None
            is_position = name in ("start", "end", "index") and isinstance(whole, int)
            if is_position and _clipped(found, whole) == _clipped(wanted, whole):  # type: ignore[arg-type]
                continue
            if name == "stride" and twin.outputs[0].shape[at] == 1:
                continue
            text = f"{node} has {wanted} for `{name}` on axis {at} there, and would get {found}"
            yield Difference(text, Address(node.name, name, at))

    def _shapes(self, node: Operation, twin: Operation) -> Iterator[Difference]:
        for port, (name, y) in enumerate(zip(node.node.outputs, twin.outputs, strict=True)):
            value = self._system.values.get(node.output_key(port)) if name else None
            if value is None or value.axes is None or value.items or y.dims is None:
                continue
            if (dtype := node.outputs[port].dtype) != y.dtype:
                yield Difference(f"{node} gives {y.dtype} there, and {dtype} in the model")
            pairs = zip((self._value(new_of(axis)) for axis in value.axes), y.dims, strict=False)
            dims = [b if a is None or not isinstance(b, int) else a for a, b in pairs]
            if dims != list(y.dims) or len(value.axes) != len(dims):
                text = f"{node} gives {list(y.dims)} there, and would give {dims}"
                yield Difference(text, self._boundary(node, port))

    def _boundary(self, node: Operation, port: int) -> Address | None:
        if isinstance(node.kind, kinds.Split):
            return Address(node.name, f"boundary {port + 1}", node.kind.axis)
        return None

    def _number(self, number: Number) -> float | None:
        answer = self._answers.get(number.address)
        if answer is None or (formula := answer.reading.value) is None or callable(formula):
            return number.traced
        return value_of(formula, self._other.sizes)

    def _plain_numbers(self, node: Operation, twin: Twin) -> Iterator[Difference]:
        for number in self._numbers.get(node, ()):
            found, wanted = self._number(number), self._other.number(number, twin)
            is_known = isinstance(number.operand, str) and None not in (found, wanted)
            if is_known and not is_near(found, wanted, node.outputs[0].dtype):  # type: ignore[arg-type]
                text = f"{node} has {wanted:.6g} for `{number.operand}` there"
                yield Difference(f"{text}, and would get {found:.6g}", number.address)

    def _constants(self, node: Operation, twin: Twin) -> Iterator[Difference]:
        model = self._system.model
        # What a loop only passes on is compared at the nodes that read it.
        loops = [node.kind] if isinstance(node.kind, kinds.Loop) else []
        passed = {c.operand for loop in loops for c in loop.carried if model.is_invariant(loop, c)}
        for at, there in zip(node.data, twin.node.data, strict=True):
            is_index = node in self._indices and at == node.data[1]
            value = self._system.values.get(node.key(at))
            if is_index or value is not None or at in passed:
                continue
            table = self._tables.get((node, at))
            answer = table and self._answers.get(table.address)
            program = answer.reading.value if answer else None
            x, name = node.input(at), shown(node.node.inputs[at])
            dims = twin.node.input(there).dims
            if not callable(program) and x.dims != dims and not node.frames:
                text = f"the constant {name} is {list(dims or ())} there, at {node}"
                yield Difference(f"{text}, and would stay {list(x.dims or ())}")
            if at in node.description.weights:
                continue
            if (wanted := self._other.array(node, at, twin)) is None:
                continue
            found = table_at(model, node, at, program, self._other.sizes)
            if found is not None:
                found = with_numbers(found, self._replaced(node, at))
            elif not callable(program):
                continue
            is_stored = not callable(program)
            if found is None or not is_same(found, wanted, x.dtype, is_stored=is_stored):
                text = f"the constant {node.described(at)} has other values there, at {node}"
                yield Difference(text, table.address if table else None)

    def _replaced(self, node: Operation, at: int) -> Iterable[tuple[float | None, float | None]]:
        numbers = (number for number in self._numbers.get(node, ()) if number.operand == at)
        return [(number.traced, self._number(number)) for number in numbers]


def _clipped(position: int, whole: int) -> int:
    return min(max(position + whole * (position < 0), -1), whole)
