"""Finds the rule of an operator and binds a node's attributes to it.

A rule is a plain function. It takes the inputs by position, optional ones defaulting to None, and
the attributes by keyword. An attribute with the name of an input arrives as that input, as a
constant, so one rule serves the versions before and after the attribute became an input. Two more
keywords are filled in if a rule has them: `opset` and `output_count`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias, TypeVar

from shapewright.graph.nodes import Graph, fingerprint_of
from shapewright.graph.scope import UnknowableError, fail
from shapewright.graph.tensor import Tensor, scalar, vector

Rule: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
_R = TypeVar("_R", bound=Rule)
_MAX_BRANCHES = 4096  # a longer list holds numbers, which need no look
_VARIADIC = 0x04  # the flag in a code object for *args


class Call:
    """An operator with its attributes. Nodes that agree in both share one."""

    __slots__ = (
        *("op", "rule", "attributes", "graphs", "dtypes", "is_idle", "before", "diagnose"),
        *("_fingerprint", "_inserted", "_keywords", "_most", "_needed"),
    )

    def __init__(
        self,
        op: str,
        rule: Rule | None,
        attributes: Mapping[str, Any],
        dtypes: Sequence[str | None] | None = None,
        is_idle: bool = False,
    ) -> None:
        self.op, self.rule, self.attributes = op, rule, attributes
        self.dtypes = dtypes  # of the outputs, if the format says them
        self.is_idle = is_idle  # the model's outputs do not need it, so it requires nothing
        # The format's check of a node's inputs, which is no part of the rule.
        self.before: Callable[[Sequence[Tensor | None]], None] | None = None
        # Asked if the rule raises: what is wrong with the node, or None if the fault is ours.
        self.diagnose: Callable[[Sequence[Tensor | None]], str | None] | None = None
        self.graphs = [
            graph
            for value in attributes.values()
            for graph in (value if type(value) is tuple else (value,))[:_MAX_BRANCHES]
            if isinstance(graph, Graph)
        ]
        self._fingerprint: int | None = None
        if rule is None:
            return
        code = rule.__code__
        positional = code.co_varnames[: code.co_argcount]
        keywords = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        self._keywords = {**dict.fromkeys(keywords, ...), **(rule.__kwdefaults__ or {})}
        self._keywords.update((name, attributes[name]) for name in keywords if name in attributes)
        self._inserted = [
            (at, _as_tensor(attributes[name]))
            for at, name in enumerate(positional)
            if name in attributes
        ]
        self._needed = positional[: len(positional) - len(rule.__defaults__ or ())]
        self._most = None if code.co_flags & _VARIADIC else len(positional)

    @property
    def fingerprint(self) -> int:
        if self._fingerprint is None:
            self._fingerprint = hash((self.op, *map(fingerprint_of, self.attributes.values())))
        return self._fingerprint

    def run(self, arguments: Sequence[Tensor | None]) -> Sequence[Tensor]:
        assert self.rule is not None
        given = [*arguments, *[None] * (len(self._needed) - len(arguments))]
        for at, constant in self._inserted:
            given += [None] * (at + 1 - len(given))
            given[at] = given[at] or constant
        for name, argument in zip(self._needed, given, strict=False):
            if argument is None:
                fail("lacks its input {}", name)
        for name, value in self._keywords.items():
            if value is ...:
                fail("lacks its attribute {}", name)
        if self._most is not None and any(given[self._most :]):
            raise UnknowableError("it has more inputs than its rule knows of")
        result = self.rule(*given[: self._most], **self._keywords)
        return (result,) if isinstance(result, Tensor) else result


def _as_tensor(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, tuple):
        return vector(value, "float32" if value and isinstance(value[0], float) else "int64")
    return scalar(value, "float32" if isinstance(value, float) else "int64")


class _Entry(NamedTuple):
    since: int
    rule: Rule


class Registry:
    """The rules of one format, by operator and version."""

    def __init__(self, package: str = "") -> None:
        self._package = package
        self._entries: dict[tuple[str, str], list[_Entry]] = {}
        # For each domain, the modules with its rules. All versions of an operator are in one.
        self.families: dict[str, Sequence[str]] = {}

    def op(self, *names: str, domain: str = "", since: int = 0) -> Callable[[_R], _R]:
        """Registers a rule for these operators, from version `since` to that of their next one."""

        def register(rule: _R) -> _R:
            for name in names:
                entries = self._entries.setdefault((domain, name), [])
                entries.insert(0, _Entry(since, rule))
                entries.sort(key=lambda entry: -entry.since)
            return rule

        return register

    def find(self, domain: str, name: str, version: int = 0) -> Rule | None:
        """The user's rule or else ours, whose module is imported only now."""
        if self is not CUSTOM and (custom := CUSTOM.find(domain, name, version)):
            return custom
        for family in self.families.get(domain, ()):
            if (domain, name) in self._entries:
                break
            import_module(f"{self._package}.{family}")
        for since, rule in self._entries.get((domain, name), ()):
            if since <= version:
                return rule
        return None


CUSTOM = Registry()  # the user's rules, for any format; they go before the built-in ones
