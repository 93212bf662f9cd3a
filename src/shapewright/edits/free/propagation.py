"""Walks the model with an abstract value for each tensor, and gathers the system to be solved."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias, TypeVar

from shapewright.algebra import Size, symbols_of
from shapewright.analysis.axis_rules import rerun
from shapewright.analysis.node_context import final
from shapewright.analysis.tensors import qualified
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.free import constants, readings
from shapewright.edits.free.axes import AxisRules, carry
from shapewright.edits.free.factors import Axis, Factor, axis_of, is_kept, merged, new_of, old_of
from shapewright.edits.free.questions import Address
from shapewright.edits.free.system import (
    Caveat,
    Limit,
    Number,
    Parameter,
    Readings,
    System,
    Table,
    Template,
)
from shapewright.edits.free.values import AbstractValue, unchanged
from shapewright.edits.plan import Plan
from shapewright.engine.frame import Frame
from shapewright.graph.nodes import reads_of
from shapewright.graph.tensor import Tensor

Outputs: TypeAlias = Sequence[AbstractValue | None]
Rule: TypeAlias = Callable[["Propagation", Operation, Any], Outputs]
_K = TypeVar("_K", bound=kinds.Kind)
_MOST_SUMS = 16


class Propagation:
    """`loose` are parameters that are known to change, so that no idiom may settle them."""

    def __init__(
        self,
        model: DescribedModel,
        plan: Plan,
        rules: Mapping[type, Rule],
        loose: Collection[Address] = (),
    ) -> None:
        self.model, self.system, self.loose = model, System(model, plan), loose
        self._rules, self._weights = rules, constants.weight_makers(model)
        self._facts = model.inference.assumed.given(*(size >= 1 for size in plan.traced))
        self.indices: dict[Size, set[Size]] = {}  # the single ones that are read from each axis
        self._maps: AxisRules = {}
        self._operands: dict[tuple[Operation, int], AbstractValue] = {}

    def run(self) -> System:
        plan, inference = self.system.plan, self.model.inference
        inputs = {}
        for name, x in inference.bound.tensors.items():
            sizes = zip(x.dims or (), plan.sample.get(name) or (), strict=False)
            axes = tuple(axis_of(old, new if new in plan.traced else old) for old, new in sizes)
            inputs[name] = AbstractValue(None if x.dims is None else axes, is_data=True)
        self.walk(inference.frame, inputs)
        for key, name in inference.outputs.items():
            self._check_output(key, name)
        return self.system

    def walk(self, frame: Frame, inputs: Mapping[str, AbstractValue | None]) -> None:
        for name, value in inputs.items():
            self._store(frame, name, value)
        for node in self.model.operations_of(frame):
            for name, value in zip(node.node.outputs, self._visit(node), strict=False):
                self._store(frame, name, value)

    def result(self, frame: Frame, at: int) -> AbstractValue:
        name = frame.graph.outputs[at]
        stored = self.system.values.get(qualified(frame, name))
        return stored or unchanged(final(self.model.inference, frame, name))

    def stored(self, node: Operation, at: int) -> AbstractValue | None:
        """None for a constant, which is solved anew for each use."""
        return self.system.values.get(node.key(at)) if node.has(at) else None

    def _store(self, frame: Frame, name: str, value: AbstractValue | None) -> None:
        if name and value:
            self.system.values[frame.scope.prefix + name] = value
            self.system.note(value.axes or ())

    def _check_output(self, key: str, name: str) -> None:
        """A constant output, such as anchors or a length, shows nothing of how it was made."""
        value = self.system.values.get(name)
        is_constant = not (value and (value.is_data or value.values))
        if is_constant and self.model.operations and not self.system.is_batch_only:
            node = self.model.makers.get(name) or self.model.operations[-1]
            subject = f"the constant output {key}"
            if is_kept(merged((value and value.axes) or ())):
                self.caveat(node, "output", subject, self.anywhere, "stays")

    @property
    def anywhere(self) -> Size:
        """A size that changes whenever any does, apart from the batch."""
        return sum(self.system.plan.within_sample)

    def _visit(self, node: Operation) -> Outputs:
        read = [self.system.values.get(qualified(node.frame, n)) for n in reads_of(node.node) if n]
        if not any(read) and not node.frames:
            if node in self._weights or constants.is_folded(self.model, node):
                return ()
        else:
            is_of_sizes = not node.frames and all(x is None or x.values is not None for x in read)
            is_computed = is_of_sizes or isinstance(node.kind, kinds.ShapeOf)
            if is_computed and (computed := self._computed(node)) is not None:
                return computed
        rule = self._rules.get(type(node.kind))
        has_ranks = (
            node.frames
            or isinstance(node.kind, kinds.List | kinds.Identity)
            or all(x.dims is not None for x in (*map(node.input, node.data), *node.outputs[:1]))
        )
        return rule(self, node, node.kind) if rule and has_ranks else self.mapped(node)

    def _inputs(self, node: Operation) -> list[Tensor | None]:
        """The node's inputs at the new sizes."""
        inputs = list(node.inputs)
        for at, x in enumerate(inputs):
            if (
                x
                and (value := self.stored(node, at))
                and value.axes is not None
                and not value.items
            ):
                values = x.values if value.is_data else value.values
                inputs[at] = Tensor(x.dtype, tuple(map(new_of, value.axes)), values)
        return inputs

    def _computed(self, node: Operation) -> Outputs | None:
        """Size arithmetic is followed as it stands: it shows how the source computed its sizes."""
        inputs = self._inputs(node)
        for x in inputs if isinstance(node.kind, kinds.ShapeOf) else ():
            for size in (x and x.dims) or ():
                if symbols_of(size):
                    self._facts.assume(size >= 1)
        mapped = rerun(node.node, inputs, facts=self._facts)
        pairs = list(zip(mapped.outputs if mapped else (), node.outputs, strict=False))
        if not pairs or any(y.dims != old.dims or old.values is None for y, old in pairs):
            return None
        if all(y.values == old.values and old.is_constant for y, old in pairs):
            return ()
        return [unchanged(y)._replace(values=y.elements()) for y, _ in pairs]

    def present(self, node: Operation, kind: _K) -> _K:
        """The node's kind at the new sizes, with the parameters that the graph computes."""
        held = [
            at for at in range(len(node.inputs)) if at not in node.data and self.stored(node, at)
        ]
        if not held and not isinstance(kind, kinds.Reshape):
            return kind
        inputs = self._inputs(node)
        found = self.model.redescribed(node, inputs)
        is_lost = any(node.input(at).values and not (inputs[at] or Tensor()).values for at in held)
        if is_lost or not isinstance(found, type(kind)):
            self.limit(node, self.anywhere, "takes sizes that cannot be followed")
            return kind
        return found

    def operand(
        self, node: Operation, at: int, fixed: Collection[int] = (), *, is_table: bool = False
    ) -> AbstractValue:
        """A data operand. A constant gets a variable for each axis that is not `fixed`.

        A weight gets none, unless the caller says that it `is_table`.
        """
        if (node, at) not in self._operands:
            is_weight = at in node.description.weights and not is_table
            value = self.stored(node, at)
            if value is None:
                value = unchanged(node.input(at)) if is_weight else self._constant(node, at, fixed)
            self._operands[node, at] = value
        return self._operands[node, at]

    def settle(self, node: Operation, at: int) -> None:
        """A constant operand is no question of its own."""
        self._operands[node, at] = unchanged(node.input(at))

    def _constant(self, node: Operation, at: int, fixed: Collection[int]) -> AbstractValue:
        x, name = node.input(at), f"operand {at}"
        is_variable = node.key(at) in self.model.variables
        if is_variable or x.dims is None or x.size == 0:
            return unchanged(x)
        is_lookup = constants.is_lookup(node, at)
        if not (is_lookup or self.system.is_batch_only or constants.is_indices(node, at)):
            for element, number in enumerate(constants.numbers_in(self.model, node, at)):
                self.system.numbers.append(
                    Number(node, Address(node.name, name, element), at, number)
                )
        axes = []
        for axis, old in enumerate(x.dims):
            is_learned = partial(self._is_learned, node, at, axis)
            subject = f"a constant of {old} along axis {axis}"
            size = (
                old
                if axis in fixed
                else self.extent(
                    node, f"axis of {name}", axis, Factor(old, old), subject, x.rank, is_learned
                )
            )
            axes.append(axis_of(old, size))
        if x.size != 1:
            self.system.tables.append(Table(node, Address(node.name, name, -1), at, tuple(axes)))
        return AbstractValue(tuple(axes), is_position=not is_lookup and "int" in (x.dtype or ""))

    def _is_learned(self, node: Operation, at: int, axis: int) -> bool:
        return constants.is_learned(self.model, node, at, axis) and (
            self.system.is_batch_only or not constants.looks_computed(self.model, node, at, axis)
        )

    def parameter(
        self,
        node: Operation,
        name: str,
        element: int,
        given: Factor,
        subject: str,
        options: Readings,
        along: Size | None = None,
        settled: Size | None = None,
    ) -> Size:
        """A variable for a plain number, unless an idiom has `settled` it."""
        address = Address(node.name, name, element)
        if not (given.is_kept and isinstance(given.old, int)):
            return given.new
        if settled is not None and address not in self.loose:
            return settled
        variable = self.system.variable(given.old)
        self.system.parameters.append(
            Parameter(node, address, subject, given.old, variable, options, along)
        )
        return variable

    def extent(
        self,
        node: Operation,
        name: str,
        axis: int,
        given: Factor,
        subject: str,
        rank: int,
        is_learned: Callable[[], bool] = bool,
    ) -> Size:
        """The length of an axis that a node or a constant brings into being."""
        parameters, settled = self.system.parameters, given.old if given.old in (0, 1) else None
        count, options = len(parameters), partial(readings.extent, given.old, rank, axis)
        size = self.parameter(node, name, axis, given, subject, options, None, settled)
        if len(parameters) > count:
            parameters[-1] = parameters[-1]._replace(is_learned=is_learned)
        return size

    def rewrite(self, node: Operation, wanted: kinds.Kind, present: kinds.Kind) -> None:
        if wanted != present:
            self.system.templates.append(Template(node, wanted, present))

    def caveat(
        self, node: Operation, name: str, subject: str, along: Size, convention: str
    ) -> None:
        self.system.caveats.append(
            Caveat(node, Address(node.name, name), subject, along, convention)
        )

    def limit(self, node: Operation, size: Size, reason: str) -> None:
        if symbols_of(size):
            self.system.limits.append(Limit(node, size, reason))

    def mixes(self, node: Operation, axis: Axis) -> None:
        """The node combines or picks along this axis."""
        if not is_kept(axis):
            self.system.mixed.append((node, new_of(axis)))

    def attributes(self, node: Operation) -> None:
        for name, number in (
            node.description.numbers.items() if not self.system.is_batch_only else ()
        ):
            self.system.numbers.append(Number(node, Address(node.name, name), name, number))

    def mapped(
        self,
        node: Operation,
        sizes: Mapping[int, Sequence[Factor]] | None = None,
        *,
        picks: bool = False,
    ) -> list[AbstractValue]:
        """The outputs by the node's axis rule. With `picks`, the caller says what it mixes.

        `sizes` are the elements of the operands that set the output's shape.
        """
        self.attributes(node)
        given = {at: self.operand(node, at, constants.fixed_axes(node, at)) for at in node.data}
        sizes = dict(sizes or {})
        for at, x in enumerate(node.inputs):
            value = self.stored(node, at)
            if x and value and value.values and x.values and "int" in (x.dtype or ""):
                sizes.setdefault(at, [*map(Factor, x.values, value.values)])
        every = [axis for value in given.values() for axis in value.axes or ()]
        every += [(size,) for entries in sizes.values() for size in entries]
        found = carry(node, {at: x.axes for at, x in given.items()}, sizes, self._maps, picks)
        if found is None or node.region:
            reason = "has no rule that tells what a size of {new} does there"
            for axis in every if not node.region else [axis_of(1, self.anywhere)]:
                self.limit(node, new_of(axis), reason)
            return [self.derived(node, given.values(), unchanged(y).axes) for y in node.outputs]
        for a, b in found.equal:
            self.system.meet(a, b, node)
        for axis in () if picks else found.mixed:
            self.mixes(node, axis)
        is_sum = isinstance(node.kind, kinds.MatMul | kinds.Einsum)
        is_sum |= isinstance(node.kind, kinds.Reduce) and node.kind.function == "sum"
        outputs = (None if axes is None else map(self._known, axes) for axes in found.outputs)
        return [self.derived(node, given.values(), y, found.summed * is_sum) for y in outputs]

    def _known(self, axis: Axis | Size) -> Axis:
        return axis if isinstance(axis, tuple) else axis_of(axis, self.system.opaque())

    def derived(
        self,
        node: Operation,
        sources: Iterable[AbstractValue],
        axes: Iterable[Axis] | None,
        summed: Sequence[Axis] = (),
    ) -> AbstractValue:
        sources = list(sources)
        is_learned = self.model.has_weights(node) and not isinstance(node.kind, kinds.Elementwise)
        earlier = [] if is_learned else [size for value in sources for size in value.summed]
        own = [Factor(old_of(axis), new_of(axis)) for axis in summed]
        is_index = (  # as of the largest element
            isinstance(node.kind, kinds.Reduce)
            and "int" in (node.outputs[0].dtype or "")
            and "float" in (node.input(node.data[0]).dtype or "")
            and not self.system.is_batch_only
        )
        return AbstractValue(
            None if axes is None else tuple(axes),
            summed=tuple(dict.fromkeys((*earlier, *own)))[-_MOST_SUMS:],
            is_data=any(value.is_data for value in sources),
            is_position=is_index or (not is_learned and any(x.is_position for x in sources)),
        )
