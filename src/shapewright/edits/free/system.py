"""The variables and equations of a model whose sizes are to be freed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from shapewright.algebra import Size, Symbol, symbol
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.free.factors import Axis, is_kept, new_of, old_of
from shapewright.edits.free.questions import Address, Reading
from shapewright.edits.free.values import AbstractValue, Items
from shapewright.edits.kinds import Kind
from shapewright.edits.plan import Plan

if TYPE_CHECKING:
    from shapewright.edits.free.solution import Solution

Readings: TypeAlias = Callable[["Solution"], Iterable[Reading]]


class Parameter(NamedTuple):
    """A whole number that sets a shape, and the variable that stands for it."""

    node: Operation
    address: Address
    subject: str
    traced: int
    variable: Symbol
    readings: Readings
    along: Size | None  # the axis on which it acts; if that turns out fixed, the number stays
    is_learned: Callable[[], bool] | None = None  # only for the length of a constant or a fill
    is_loose: bool = False  # it is known to change, even if its axis does not


class Number(NamedTuple):
    """A constant that acts on values."""

    node: Operation
    address: Address
    operand: int | str  # or the name of an attribute
    traced: float | None  # None if it cannot be read


class Table(NamedTuple):
    """A constant operand. Each of its axes that could change is a variable."""

    node: Operation
    address: Address
    operand: int
    axes: tuple[Axis, ...]


class Caveat(NamedTuple):
    """Something that can only stay as it is, although the source may have made it for its size."""

    node: Operation
    address: Address
    subject: str
    along: Size
    convention: str


class Equation(NamedTuple):
    left: Size
    right: Size
    node: Operation


class Definition(NamedTuple):
    """A variable that follows from others in a way that no equation states."""

    variable: Symbol
    sizes: tuple[Size, ...]
    compute: Callable[..., Size]
    node: Operation


class Limit(NamedTuple):
    """A node cannot follow a change of this size. The reason may hold {new}."""

    node: Operation
    size: Size
    reason: str


class Template(NamedTuple):
    """A node's kind with variables, and what it comes to if the node is left alone."""

    node: Operation
    wanted: Kind
    present: Kind
    items: Items | None = None  # of a list, whose shape may show only later


class Sighting(NamedTuple):
    """An axis, or a factor of one, that some tensor has."""

    axis: Axis
    rank: int
    at: int


class System:
    def __init__(self, model: DescribedModel, plan: Plan) -> None:
        self.model, self.plan = model, plan
        self.freed = set(plan.traced)  # and the sizes that change by no formula
        self.traced: dict[Symbol, int] = {}  # of each variable
        self.values: dict[str, AbstractValue] = {}
        self.parameters: list[Parameter] = []
        self.numbers: list[Number] = []
        self.tables: list[Table] = []
        self.caveats: list[Caveat] = []
        self.equations: list[Equation] = []
        self.definitions: list[Definition] = []
        self.limits: list[Limit] = []
        self.mixed: list[tuple[Operation, Size]] = []  # along which a node is not parallel
        self.templates: list[Template] = []
        self.indices: list[tuple[Operation, int, Size]] = []  # operands that are one position
        self.sightings: dict[Size, dict[Sighting, None]] = defaultdict(dict)  # by the old size
        # The same for two changing axes side by side, which a constant may hold as one.
        self.areas: dict[Size, dict[Sighting, None]] = defaultdict(dict)
        self.partners: dict[Size, Axis] = {}  # what a variable meets, cell for cell
        self.windows: dict[Size, int] = {}  # into which an axis is divided
        self.excess: dict[
            int, Size
        ] = {}  # by axis: what the last SpaceToBatch added for whole blocks
        self.pasts: dict[Size, Size] = {}  # the freed sizes of caches, with the steps appended
        self.skewed: list[Size] = []  # the lengths of the rows that relative shifts work on
        # The readings of each table in each layout, and the one that an idiom settles.
        self.fitted: dict[Hashable, tuple[tuple[Reading, ...], Reading | None]] = {}

    @property
    def is_batch_only(self) -> bool:
        return self.plan.traced.keys() == {self.plan.batch}

    def variable(self, traced: int) -> Symbol:
        found = symbol(f"variable{len(self.traced)}", is_input=False, order=len(self.traced))
        self.traced[found] = traced
        return found

    def opaque(self) -> Symbol:
        """A size that changes in a way that no formula follows."""
        self.freed.add(found := symbol(f"computed_{len(self.freed)}", is_input=False, low=1))
        return found

    def equate(self, left: Size, right: Size, node: Operation) -> None:
        if left != right:
            self.equations.append(Equation(left, right, node))

    def meet(self, a: Axis, b: Axis, node: Operation) -> None:
        """Two axes that must be equally long."""
        self.equate(new_of(a), new_of(b), node)
        self._pair(a, b)

    def _pair(self, a: Axis, b: Axis) -> None:
        """Notes what each variable in them meets, also among parts that were joined alike."""
        if len(a) == len(b) == 1 and [*map(old_of, a[0].parts)] == [*map(old_of, b[0].parts)]:
            for parts in zip(a[0].parts, b[0].parts, strict=True):
                self._pair(*parts)
        for own, other in ((a, b), (b, a)):
            pairs = [(new_of(own), other)]
            if [factor.old for factor in own] == [factor.old for factor in other]:
                pairs = [(x.new, (y,)) for x, y in zip(own, other, strict=True)]
            for size, axis in pairs:
                if size in self.traced and size != new_of(axis):
                    self.partners.setdefault(size, axis)

    def note(self, axes: tuple[Axis, ...]) -> None:
        for at, axis in enumerate(axes):
            for part in (axis, *((factor,) for factor in axis[: len(axis) * (len(axis) > 1)])):
                if old_of(part) != new_of(part):
                    self.sightings[old_of(part)][Sighting(part, len(axes), at)] = None
        for at, (rows, columns) in enumerate(pairwise(axes)):
            if not (is_kept(rows) or is_kept(columns)):
                area = rows + columns
                self.areas[old_of(area)][Sighting(area, len(axes) - 1, at)] = None
