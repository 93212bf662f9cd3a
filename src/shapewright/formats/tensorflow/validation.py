"""What TensorFlow holds a node to, by its operator's definition, before it runs anything."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from shapewright.formats.tensorflow.dtypes import DTYPES
from shapewright.formats.tensorflow.operations import Body, Kind, Library, Op, port_of
from shapewright.formats.tensorflow.ops.layouts import has_channels_first
from shapewright.formats.tensorflow.signatures import Constraint
from shapewright.graph.nodes import Node
from shapewright.graph.records import NO_KERNEL, Requirement
from shapewright.graph.registry import Call
from shapewright.graph.scope import current, fail
from shapewright.graph.tensor import Tensor
from shapewright.schemas import Proto

# The attributes that name a function which runs as a part of the graph.
BODIES = {
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall"), ("f",)),
    **dict.fromkeys(("If", "StatelessIf"), ("then_branch", "else_branch")),
    **dict.fromkeys(("Case", "StatelessCase"), ("branches",)),
    **dict.fromkeys(("While", "StatelessWhile"), ("cond", "body")),
    "For": ("body",),
}
_CLASSES = {
    "int": int,
    "float": float,
    "bool": bool,
    "string": str,
    "type": str,
    "func": str,
    "shape": tuple,
    "tensor": Tensor,
}
_RANK_NAMES = ("a scalar", "a vector", "a matrix")
# Their kernels take a scalar for a vector and the reverse. Only an import that sees it refuses it.
_LENIENT = ("Concat", "ConcatV2", "Fill", "Range", "Reshape")
_AXES = "reduction_indices"  # likewise of any rank, which an import refuses from this version on
_FIRST_WITH_FLAT_AXES = 21
_DILATED = {"Conv", "Conv2D", "_FusedConv2D"}  # of the others, only oneDNN dilates some on a CPU


def operand_check(kind: Kind) -> Callable[[Sequence[Tensor | None]], None] | None:
    """Holds the operands to the ranks and types that TensorFlow takes, so that no rule has to."""
    lacking = next(_without_kernel(kind), None)
    ranks = [
        (at, name, (0, 1) if kind.op in _LENIENT else allowed)
        for at, name, allowed in (
            kind.signature.operand_ranks(kind.attributes) if kind.signature else ()
        )
        if name != _AXES
    ]

    def check(arguments: Sequence[Tensor | None]) -> None:
        for at, name, allowed in ranks:
            if at < len(arguments) and (problem := _rank_problem(arguments[at], name, allowed)):
                fail("{}", problem)
        if lacking:
            current().remark(NO_KERNEL, f"TensorFlow has no CPU kernel for {kind.op} {lacking}")

    return check if ranks or lacking else None


def _without_kernel(kind: Kind) -> Iterator[str]:
    attributes, types = kind.attributes, kind.signature.kernel_types if kind.signature else {}
    if types is None:
        yield "of any type"
        return
    for name, codes in types.items():
        if isinstance(dtype := attributes.get(name), str) and dtype not in map(DTYPES.get, codes):
            yield f"of {dtype}"
    is_spatial = "padding" in attributes or "block_size" in attributes
    if is_spatial and has_channels_first(layout := str(attributes.get("data_format"))):
        yield f"in {layout}"
    gaps = attributes.get("dilations")
    if isinstance(gaps, tuple) and set(gaps) - {1} and not (kind.op in _DILATED and len(gaps) == 4):
        yield "with dilations"


def _rank_problem(x: object, name: str, allowed: Sequence[int]) -> str | None:
    if not isinstance(x, Tensor) or x.dims is None or len(x.dims) in allowed:
        return None
    wanted = " or ".join(_RANK_NAMES[rank] for rank in allowed)
    return f"needs {wanted} for its input {name}, not rank {len(x.dims)}"


def problem_of(kind: Kind, arguments: Sequence[Tensor | None]) -> str | None:
    """How a node whose rule has raised departs from its operator's definition, if it does."""
    if kind.signature is None:
        return None
    # A list has the dtype of its tensors, and a handle that of what it refers to.
    given = [None if x is None or x.held is not None else x.dtype for x in arguments]
    wanted = kind.signature.operands(kind.attributes)[0]
    plain = [None if dtype in ("resource", "variant") else dtype for dtype in wanted]
    return next(_attribute_problems(kind), None) or _input_problem(given, plain)


def _input_problem(given: Sequence[str | None], wanted: Sequence[str | None]) -> str | None:
    if len(given) != len(wanted):
        return f"has too {'few' if len(wanted) > len(given) else 'many'} inputs"
    for at, (own, dtype) in enumerate(zip(given, wanted, strict=True)):
        if own != dtype and own and dtype:
            return f"needs {dtype} as its input {at}, not {own}"
    return None


def _refuse(*inputs: Tensor | None, problem: str) -> list[Tensor]:
    """Loading comes first, so this goes before other failures, and replaces the node's own."""
    scope = current()
    others = [r for r in scope.requirements if r.site.node.source is not scope.node.source]
    scope.requirements[:] = [Requirement(False, scope.site, "{}", (problem,)), *others]
    scope.failed = True
    return []


def refusals(
    library: Library, main: Iterable[Op], needed: Iterable[Op], bodies: Mapping[str, Body]
) -> list[Node]:
    """A node that fails, if one of `main`, or of a function that `needed` calls, cannot load."""
    checker = _Checker(library)
    found = checker.first_problem(main, {})
    pending = [(op.name, name) for op in needed for name in checker.callees(op.kind)]
    seen = set()
    while pending and not found:
        caller, name = pending.pop()
        if name in bodies and name not in seen:
            seen.add(name)
            ops, own = bodies[name].values(), library.functions[name].signature
            arguments = {f"{a.name}:0": DTYPES.get(a.type) for a in own.input_arg[:]}
            found = checker.first_problem(ops, arguments, f"{caller}/")
            pending += [(f"{caller}/{op.name}", f) for op in ops for f in checker.callees(op.kind)]
    if found is None:
        return []
    prefix, op, problem = found
    call = Call(op.kind.op, _refuse, {"problem": problem}, [])
    return [Node(prefix + op.name, call, [] if prefix else op.inputs, [], op.proto)]


class _Checker:
    def __init__(self, library: Library) -> None:
        self._functions, self._version = library.functions, library.graph.versions.producer
        self._wanted: dict[Kind, list[str | None]] = {}  # of the kinds that have no problem
        self._ranks: dict[Kind, list[tuple[int, str, Sequence[int]]]] = {}

    def callees(self, kind: Kind) -> list[str]:
        if kind.op not in BODIES:
            return [kind.op] if kind.op in self._functions else []
        values = (kind.attributes.get(name, ()) for name in BODIES[kind.op])
        return [name for v in values for name in (v if isinstance(v, tuple) else [v])]

    def first_problem(
        self, ops: Iterable[Op], arguments: Mapping[str, str | None], prefix: str = ""
    ) -> tuple[str, Op, str] | None:
        for op in ops:
            kind = op.kind
            if op.proto is None or kind.signature is None or kind.signature.inputs is None:
                continue
            if kind not in self._wanted:
                if problem := next(self._kind_problems(kind), None):
                    return prefix, op, problem
                self._wanted[kind] = kind.signature.operands(kind.attributes)[0]
                self._ranks[kind] = [
                    (at, name, allowed)
                    for at, name, allowed in kind.signature.operand_ranks(kind.attributes)
                    if name != _AXES or self._version >= _FIRST_WITH_FLAT_AXES
                ]
            given = [
                made[port_of(tensor) if len(made) > 1 else 0] or arguments.get(tensor)
                for source, tensor in zip(op.sources, op.inputs, strict=True)
                for made in [source.kind.dtypes or [None]]
            ]
            wanted = self._wanted[kind]
            if given != wanted and (problem := _input_problem(given, wanted)):
                return prefix, op, problem
            for at, name, allowed in self._ranks[kind]:
                source = op.sources[at].kind
                value = source.attributes.get("value") if source.op == "Const" else None
                if problem := _rank_problem(value, name, allowed):
                    return prefix, op, problem
        return None

    def _kind_problems(self, kind: Kind) -> Iterator[str]:
        assert kind.signature is not None
        yield from _attribute_problems(kind)
        if (removed := kind.signature.removed_in) is not None and self._version >= removed:
            yield f"was removed in graph version {removed}, and this graph has {self._version}"
        given = kind.attributes.get("Tin", kind.attributes.get("T"))
        for name in self.callees(kind) if kind.op in BODIES and kind.op != "For" else ():
            if name in self._functions:
                own = self._functions[name].signature
                yield from _misfits(f"{name} takes", own.input_arg, given)
                if name != kind.attributes.get("cond"):
                    yield from _misfits(f"{name} gives", own.output_arg, kind.dtypes)


def _misfits(what: str, arguments: Sequence[Proto], dtypes: Any) -> Iterator[str]:
    own = [DTYPES.get(argument.type) for argument in arguments[:]]
    if None not in own and isinstance(dtypes, tuple | list) and own != list(dtypes):
        has, wanted = (", ".join(map(str, each)) for each in (dtypes, own))
        yield f"has ({has}) where {what} ({wanted})"


def _attribute_problems(kind: Kind) -> Iterator[str]:
    for name, constraint in kind.signature.constraints.items() if kind.signature else ():
        if name in kind.attributes:
            value = kind.attributes[name]
            if wanted := _unmet(value, constraint):
                shown = "" if isinstance(value, Tensor) else f", not {reprlib.repr(value)}"
                yield f"needs {wanted} as its attribute {name}{shown}"
        elif constraint.is_required and name not in kind.given:
            yield f"lacks its attribute {name}"


def _unmet(value: Any, constraint: Constraint) -> str | None:
    """What the value should have been, if it is not that."""
    kind, _, allowed, least = constraint
    is_list, base = kind.startswith("list"), kind.removeprefix("list(").removesuffix(")")
    items = value if is_list and isinstance(value, tuple) else (value,)
    if (is_list and not isinstance(value, tuple)) or any(
        type(item) is not _CLASSES[base] for item in items if item is not None
    ):
        return "an int" if kind == "int" else f"a {kind}"
    if least is not None and (len(items) if is_list else value) < least:
        return f"a list of {least} or more" if is_list else f"{least} or more"
    names = [DTYPES.get(each, each) if base == "type" else each for each in allowed]
    if names and any(item not in names for item in items):
        return f"one of {', '.join(map(str, names))}"
    return None
