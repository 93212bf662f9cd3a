"""What inference writes down besides shapes."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, MutableMapping
from copy import copy
from typing import Any, NamedTuple, TypeAlias, TypeVar

from shapewright.algebra import Condition, Expr, Facts, Size, Symbol, symbol
from shapewright.graph.nodes import Graph, Node

MAX_NESTED_NODES = 1_000_000  # to infer in all branches, loop bodies and calls together


_T = TypeVar("_T")


class Site(NamedTuple):
    """A node at one of the places where it runs; a function's nodes have one for each call."""

    prefix: str
    node: Node

    @property
    def name(self) -> str:
        return self.prefix + self.node.name


class BroadcastTemplate(str):
    """Marks a requirement that its two values broadcast. Equal sizes are then the likely aim."""

    __slots__ = ()


class AssertionTemplate(str):
    """Marks a requirement that the model's author wrote. Only a run tests it, and no loader."""

    __slots__ = ()


class Requirement(NamedTuple):
    condition: Condition
    site: Site
    template: str  # says what goes wrong, after the node's name; `values` fill it
    values: tuple[object, ...]

    @property
    def text(self) -> str:
        return self.template.format(*self.values)


class Remark(NamedTuple):
    """Something that a user may need to know about a node."""

    kind: str  # one of the names below
    site: Site
    text: str


NO_RULE = "no rule"
SKIPPED = "skipped"  # too little was known to apply the rule, or to state what it requires
NO_KERNEL = "no kernel"  # the node is well formed, but the runtime cannot run it on the CPU
BUG = "bug"
DEPARTURE = "departure"  # the runtime's size is not the specification's


# The way to a scope from the model's own: each node that is entered, with a label for the part.
ScopePath: TypeAlias = tuple[tuple[Node, str | int], ...]
LOOP = "loop"  # the label of any trip of a loop


def depth_in(path: ScopePath, *labels: str) -> int:
    """How many of the scopes on a path have one of these labels."""
    return sum(label in labels for _, label in path)


class Origin(NamedTuple):
    """Where an unknown arose."""

    path: ScopePath
    site: Site | None  # None for the value of an input
    reason: str

    @property
    def is_in_loop(self) -> bool:
        return depth_in(self.path, LOOP) > 0

    def is_seen_from(self, path: ScopePath) -> bool:
        """Whether it lies in the scope with this path, or in one around it."""
        return path[: len(self.path)] == self.path


Position: TypeAlias = tuple[str, int, int]  # a kind of size, an output's port, and an index


class DataSize(NamedTuple):
    """What the user gives for an unknown. It is kept by its place, as its name may change."""

    name: str
    site: Site
    position: Position
    reason: str
    is_whole: bool  # the size at that position is the unknown, and no formula of it
    value: int | str = 0  # a number, or a formula of the input sizes


class Lookup(NamedTuple):
    """Indices that must lie from `first` to below `size`, `unless` nothing is read."""

    span: tuple[Any, Any] | None
    first: Size
    size: Size
    unless: Condition


class RuleState:
    """What rules remember across nodes: one object of each class that asks for it.

    With a `base`, each starts as a copy of the base's.
    """

    def __init__(self, base: RuleState | None = None) -> None:
        self._base = base
        self._objects: dict[type, Any] = {}

    def of(self, kind: type[_T]) -> _T:
        if kind not in self._objects:
            self._objects[kind] = kind() if self._base is None else copy(self._base.of(kind))
        found: _T = self._objects[kind]
        return found


class ShapeEnvironment:
    """What all the scopes of one inference share."""

    def __init__(
        self, taken: set[str], inputs: Iterable[str] = (), assumed: Facts | None = None
    ) -> None:
        self.assumed = assumed or Facts()  # what holds of the input sizes in every scope
        self.inputs = frozenset(inputs)  # the names of the tensors that are fed
        self.graph: Graph | None = None  # the outermost one, which is the scope of the unknowns
        self.origins: MutableMapping[str, Origin] = {}
        self.fed: dict[str, str] = {}  # the input of each unknown that arose at no node
        self.given: dict[Node, list[tuple[DataSize, Size]]] = {}  # each with its value
        self.premises: dict[str, None] = {}  # an ordered set
        # Sizes that float32 holds on the way to a formula, each with the bits that it must fit in.
        self.float_limits: dict[tuple[Expr, int], None] = {}
        self.joined: set[Symbol] = set()  # input sizes that may be 0, as a cache's at first
        self.computed: dict[Hashable, Symbol] = {}
        self.state = RuleState()
        # What a late node says of earlier ones. Inference starts again until this stays the same.
        self.resource_shapes: dict[Hashable, Any] = {}
        self.has_lookups = False  # by indices that the data may decide
        self.lookups: list[Lookup] | None = None  # collects them, if someone asks for it
        self.budget = MAX_NESTED_NODES
        self.is_strict = False  # whether rules stand for a loader that refuses more than a kernel
        self.expanded: dict[Graph, int] = {}  # what each nested graph takes of the budget
        self._taken = taken
        self._named: dict[Hashable, tuple[str, int]] = {}
        self._reserved: Mapping[Hashable, str] = {}
        self._withheld: frozenset[str] = frozenset()
        self._counts: Counter[str] = Counter()

    @property
    def names(self) -> dict[Hashable, str]:
        return {key: name for key, (name, _) in self._named.items()}

    def reserve(self, names: Mapping[Hashable, str]) -> None:
        """Keeps the `names` of another inference of the model for the same unknowns."""
        self._reserved, self._withheld = names, frozenset(names.values())

    def unknown(
        self,
        key: Hashable,
        stem: str,
        origin: Origin,
        bounds: tuple[Size | None, Size | None],
        compute: Callable[[Mapping[str, int]], int] | None = None,
    ) -> Symbol:
        """An unknown whose name stays with `key`, however often a loop's body is inferred."""
        if key not in self._named:
            name = stem if origin.site is None else self._reserved.get(key, "")
            while not name or name in self._taken:
                self._counts[stem] += 1
                name = f"{stem}_{self._counts[stem]}"
                name = "" if name in self._withheld else name
            self._named[key] = name, len(self._taken)
            self._taken.add(name)
        name, order = self._named[key]
        self.origins[name] = origin
        low, high = bounds
        scope = self.graph.fingerprint if self.graph else None
        return symbol(
            name, is_input=False, order=order, low=low, high=high, compute=compute, scope=scope
        )

    def scratch(self) -> ShapeEnvironment:
        """For running a rule again: it reads the same state, and what it writes is dropped."""
        other = ShapeEnvironment(set(), self.inputs, self.assumed)
        other.origins, other.state = ChainMap({}, self.origins), RuleState(self.state)
        other.resource_shapes = dict(self.resource_shapes)
        return other

    def arose_under(self, path: ScopePath, found: Symbol) -> bool:
        return not found.is_input and self.origins[found.name].path[: len(path)] == path
