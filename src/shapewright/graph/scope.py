"""The scope in which a rule runs, and the functions through which a rule reasons about sizes.

`==` on sizes only compares normal forms, so `if size == 1` in a rule is a guess. Use `proves` to
ask, `choose` to cover both cases, and `require` for what the operator cannot do without.
"""

from __future__ import annotations

from collections.abc import Hashable
from contextvars import ContextVar
from typing import Any, NoReturn

from shapewright.algebra import (
    Condition,
    Facts,
    Size,
    Symbol,
    choice,
    equal,
    maximum,
    minimum,
    negate,
    symbols_of,
)
from shapewright.graph.names import identifier
from shapewright.graph.nodes import Node
from shapewright.graph.records import (
    DEPARTURE,
    SKIPPED,
    Origin,
    Remark,
    Requirement,
    ScopePath,
    ShapeEnvironment,
    Site,
)


class UnknowableError(Exception):
    """Too little is known of a node's inputs to apply its rule."""


class FailsError(Exception):
    """The node cannot run. The requirement that says why has been recorded."""


class Scope:
    """One region's facts and records. None of them leaks to the scope around it.

    >>> from shapewright.algebra import symbol
    >>> n, scope = symbol("n"), Scope(ShapeEnvironment({"n"}), Facts())
    >>> scope.learn(n >= 8)
    >>> with Within(scope):
    ...     smaller(n, 4), smaller(n, 16), proves(n > 0)
    (4, min(n, 16), True)
    """

    __slots__ = (
        "axes",
        "environment",
        "facts",
        "failed",
        "frame",
        "is_pure",
        "learns",
        "made",
        "node",
        "path",
        "prefix",
        "remarks",
        "requirements",
        "results",
        "settled",
        "side_results",
        "unlearned",
    )

    node: Node  # whose rule is running
    facts: Facts

    def __init__(
        self, environment: ShapeEnvironment, facts: Facts, prefix: str = "", path: ScopePath = ()
    ) -> None:
        self.facts = facts
        self._start(environment, prefix, path)

    def _start(self, environment: ShapeEnvironment, prefix: str, path: ScopePath) -> None:
        self.environment = environment
        self.side_results: dict[Hashable, Any] | None = None  # that its `FlagSide`s share
        self.prefix = prefix  # of the names of its tensors and nodes
        self.path = path  # like the prefix, but never shared with another scope
        self.requirements: list[Requirement] = []
        self.remarks: list[Remark] = []
        self.failed = False
        self.learns = True  # False for nodes that need not run
        self.is_pure = True  # whether the running rule would give the same on the same inputs
        self.made = 0  # unknowns, by the running rule
        self.axes: Any = None  # collects the rule's axis rule, if someone asks for it
        self.unlearned: list[Condition] | None = None  # collects its requirements likewise
        self.frame: Any = None  # the engine's tensors, for rules that hold graphs
        self.results: dict[Hashable, Any] = {}  # of pure rules
        self.settled: dict[Any, Any] = {}  # tensors, simplified by the present facts

    @property
    def site(self) -> Site:
        return Site(self.prefix, self.node)

    def path_to(self, label: str) -> ScopePath:
        return (*self.path, (self.node, label))

    def child(self, label: str, *given: Condition) -> Scope:
        """A scope inside the running node, in which `given` holds."""
        return self._nested(label, self.facts.given(*given))

    def inlined(self) -> Scope:
        """A scope inside the running node that shares this one's facts and records."""
        inner = self._nested("call", self.facts)
        inner.requirements, inner.remarks = self.requirements, self.remarks
        inner.results, inner.learns = self.results, self.learns
        return inner

    def _nested(self, label: str, facts: Facts) -> Scope:
        self.is_pure = False
        inner = Scope(self.environment, facts, self.prefix, self.path_to(label))
        inner.node, inner.frame = self.node, self.frame
        return inner

    def record(self, requirement: Requirement) -> bool:
        """Adds what is left of a requirement under the facts. False if it cannot be met."""
        left = self.facts.reduce(requirement.condition)
        if self.unlearned is not None:
            self.unlearned.append(left)
        if left is not True and self.learns:
            self.requirements.append(requirement._replace(condition=left))
            self.failed |= left is False
            self.learn(left)
        return left is not False

    def learn(self, condition: Condition) -> None:
        if self.learns:
            self.facts.assume(condition)
            self.settled = {}

    def remark(self, kind: str, text: str) -> None:
        self.is_pure = False
        self.remarks.append(Remark(kind, self.site, text))

    def unknown(
        self,
        reason: str,
        low: Size | None = 0,
        high: Size | None = None,
        stem: str = "",
    ) -> Symbol:
        self.is_pure = False
        self.made += 1
        stem = stem or identifier(self.node.op.rpartition(".")[2].lower()).rstrip("_") or "size"
        origin = Origin(self.path, self.site, reason)
        key = self.path, self.node, self.made
        return self.environment.unknown(key, stem, origin, (low, high))


class FlagSide(Scope):
    """A side of a branch on a flag that the data decides, and that says nothing about sizes.

    A model may have thousands. They share the results of rules that do not see the flag, and
    most of them never need facts of their own.
    """

    __slots__ = ("_outer", "_value", "flag", "has_facts", "shared")

    def __init__(self, outer: Scope, label: str, flag: Symbol, value: int) -> None:
        self._start(outer.environment, outer.prefix, outer.path_to(label))
        self.node, self.frame, outer.is_pure = outer.node, outer.frame, False
        self._outer, self._value, self.flag, self.has_facts = outer, value, flag, False
        if outer.side_results is None:
            outer.side_results = {}
        self.shared: dict[Hashable, Any] | None = outer.side_results

    def __getattr__(self, name: str) -> Facts:
        if name != "facts":
            raise AttributeError(name)
        self.facts, self.has_facts = self._outer.facts.with_value(self.flag, self._value), True
        return self.facts

    def learn(self, condition: Condition) -> None:
        self.shared = None  # what follows from here on holds on this side alone
        super().learn(condition)

    def inlined(self) -> Scope:
        self.shared = None  # the function may learn
        return super().inlined()


_CURRENT: ContextVar[Scope] = ContextVar("scope")
current = _CURRENT.get


class Within:
    """Makes a scope the current one for a `with` block. Nothing else does."""

    __slots__ = ("_scope", "_token")

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        self._token = _CURRENT.set(self._scope)

    def __exit__(self, *error: object) -> None:
        _CURRENT.reset(self._token)


def is_in_rule() -> bool:
    return _CURRENT.get(None) is not None


def proves(condition: Condition) -> bool:
    """Whether the condition is sure to hold. False means only that it could not be shown."""
    return condition if isinstance(condition, bool) else current().facts.proves(condition)


def simplify(size: Size) -> Size:
    return size if isinstance(size, int) else current().facts.simplify(size)


def choose(condition: Condition, then: Size, otherwise: Size) -> Size:
    return simplify(choice(current().facts.reduce(condition), then, otherwise))


def smaller(*sizes: Size) -> Size:
    return simplify(minimum(*sizes))


def larger(*sizes: Size) -> Size:
    return simplify(maximum(*sizes))


def require(condition: Condition, template: str, *values: object) -> None:
    """Records that the node fails unless the condition holds.

    The template follows the node's name and says what goes wrong: "joins {} and {} on axis {}".
    Never require what the runtime does not: that would exclude sizes that run.
    """
    if condition is not True and not proves(condition):
        scope = current()
        if not scope.record(Requirement(condition, scope.site, template, values)):
            raise FailsError(template.format(*values))


def unchecked(condition: Condition, template: str, *values: object) -> bool:
    """For what a kernel needs and never looks at: where it surely fails, the node is not proven.

    Gives whether the condition is sure to hold.
    """
    if proves(negate(condition)):
        current().remark(
            SKIPPED, f"it {template.format(*values)}, and the runtime does not stop it"
        )
    return proves(condition)


def fail(template: str, *values: object) -> NoReturn:
    """Records that the node cannot run at all."""
    require(False, template, *values)
    raise AssertionError


def same(a: Size, b: Size, template: str = "needs {} and {} to be equal", *more: object) -> Size:
    """Requires two sizes to be equal, and gives the plainer one."""
    if a == b:
        return a
    require(equal(a, b), template, a, b, *more)
    return min(a, b, key=complexity)


def complexity(size: Size) -> tuple[bool, int]:
    """Orders formulas by how well they serve a reader."""
    if isinstance(size, int):
        return False, 0
    return not all(found.is_input for found in size.symbols), size.weight


def divide_exactly(size: Size, parts: Size) -> Size:
    require(parts >= 1, "divides {} into {} parts", size, parts)
    require(equal(size % parts, 0), "needs a multiple of {1}, not {0}", size, parts)
    return simplify(size // parts)


def unknown(reason: str, low: Size | None = 0, high: Size | None = None) -> Size:
    """A size that only a run can tell, within the given bounds."""
    if low is not None and high is not None and proves(equal(low, high)):
        return low
    return current().unknown(reason, low, high)


def is_computable(formula: Size | Condition) -> bool:
    """Whether the input sizes decide it, if only through float arithmetic."""
    return all(found.is_input or found.compute for found in symbols_of(formula))


def premise(text: str) -> None:
    """Takes something for granted. The result lists it under `assumes`."""
    current().environment.premises[text] = None


def departs(size: Size, specified: Size, what: str) -> Size:
    """Gives `size`, the runtime's, and notes it if the specification may give another."""
    if not proves(equal(size, specified)):
        current().remark(DEPARTURE, f"{what} gives {size}; the specification says {specified}")
    return size
