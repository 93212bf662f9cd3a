"""Applies the rules of a graph's nodes, in order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from shapewright.algebra import Symbol, TooLargeError, negate, symbols_of
from shapewright.engine.dtype_search import dtypes_only
from shapewright.engine.frame import Frame
from shapewright.engine.simplification import finish, settle
from shapewright.errors import show_traceback
from shapewright.graph.nodes import Node
from shapewright.graph.records import BUG, NO_RULE, SKIPPED, Requirement, Site, depth_in
from shapewright.graph.scope import FailsError, FlagSide, Scope, UnknowableError, Within, current
from shapewright.graph.tensor import UNKNOWN, Collection, Either, Tensor

_CASES = ("either", "or")  # the labels of the scopes in which an input has one of its two ranks
_MOST_SPLITS = 3  # into such cases, one within the other


def walk(frame: Frame, nodes: Iterable[Node]) -> None:
    """Fills the frame, which holds its graph's inputs, with the outputs of these nodes."""
    with Within(frame.scope):
        _walk(frame, nodes)


def _walk(frame: Frame, nodes: Iterable[Node]) -> None:
    scope = frame.scope
    scope.frame = frame
    # A network asks the same few questions in every layer, so most nodes are a look-up.
    results, read = scope.results, frame.__getitem__
    learns, side = scope.learns, scope if isinstance(scope, FlagSide) else None
    given = scope.environment.given
    try:
        for node in nodes:
            key: tuple[Any, ...] = (node.call, *map(read, node.inputs))
            outputs = results.get(key)
            if outputs is None:
                outputs = side.shared.get(key) if side and side.shared else None
            if outputs is None:
                scope.node, scope.is_pure, scope.made = node, True, 0
                scope.learns = learns and not node.call.is_idle
                outputs = _typed(_apply(scope, key[1:]), node.call.dtypes)
                if scope.is_pure and learns:
                    results[key] = outputs
                    if side and side.shared is not None and not _mentions(key[1:], side.flag):
                        side.shared[key] = outputs
            if given and node in given:
                from shapewright.engine.data_sizes import with_given_sizes

                scope.node, scope.learns = node, learns and not node.call.is_idle
                outputs = with_given_sizes(frame, node, outputs, given[node])
            if len(outputs) == 1:
                frame[node.outputs[0]] = outputs[0]
            else:
                frame.update(zip(node.outputs, outputs, strict=True))
            if "" in frame:
                del frame[""]
        if frame.graph.check is not None:
            scope.learns = learns
            frame.graph.check(frame)
    finally:
        scope.learns = learns


def _mentions(arguments: Sequence[Tensor | None], flag: Symbol) -> bool:
    """What a list or a handle holds is not searched, and so counts as a mention."""
    return any(
        x.held is not None or flag in symbols_of(*x.dims or (), *x.values or (), *x.span or ())
        for x in arguments
        if x is not None
    )


def reject(problem: str) -> NoReturn:
    """Ends the rule of a node that keeps the model from loading."""
    scope = current()
    record_unloadable(scope.frame, scope.site, problem)
    scope.failed |= scope.frame.outer is None  # in a body, the other side still gives shapes
    raise FailsError(problem)


def record_unloadable(frame: Frame, site: Site, problem: str) -> None:
    """The whole model fails, even if the fault is on a side that is not taken."""
    while frame.outer is not None:
        frame = frame.outer
    failure = Requirement(False, site, "{}", (problem,))
    if failure not in frame.scope.requirements:  # a loop's body is inferred more than once
        frame.scope.requirements.append(failure)


def _typed(outputs: list[Tensor], dtypes: Sequence[str | None] | None) -> list[Tensor]:
    """A list keeps the dtype of its elements."""
    if dtypes is None:
        return outputs
    return [
        y
        if dtype in (None, y.dtype) or (y.dims is None and isinstance(y.held, Collection))
        else y._replace(dtype=dtype)
        for y, dtype in zip(outputs, dtypes, strict=False)
    ]


def _apply(scope: Scope, arguments: Sequence[Tensor | None]) -> list[Tensor]:
    """The node's outputs. Whatever goes wrong costs only these."""
    node = scope.node
    count = len(node.outputs)
    outputs: list[Tensor] = []
    try:
        if node.call.before is not None:
            node.call.before(arguments)
    except FailsError:
        scope.is_pure = False
        return (dtypes_only(scope, arguments) + [UNKNOWN] * count)[:count]
    if node.call.rule is None:
        scope.remark(NO_RULE, f"{node.op} has no rule")
        return [UNKNOWN] * count
    if scope.failed and not node.call.graphs and any(x and x == x.unranked() for x in arguments):
        # It follows a node that failed, so new unknowns would only hide the cause.
        return (_skipped(scope, arguments) + [UNKNOWN] * count)[:count]
    try:
        outputs = [
            finish(y, scope) for y in _typed([*_run(scope, arguments)[:count]], node.call.dtypes)
        ]
    except FailsError:
        scope.is_pure = False
        outputs = dtypes_only(scope, arguments)
    except (UnknowableError, TooLargeError) as error:
        scope.remark(SKIPPED, str(error) or "a formula is too long")
        outputs = _skipped(scope, arguments)
    except Exception as error:  # noqa: BLE001 - one broken rule must not end the run
        scope.node = node
        if problem := node.call.diagnose and node.call.diagnose(arguments):
            scope.is_pure = False
            scope.record(Requirement(False, scope.site, "{}", (problem,)))
        else:
            show_traceback(error)
            scope.remark(BUG, f"{type(error).__name__}: {error}")
    return (outputs + [UNKNOWN] * count)[:count]


def _skipped(scope: Scope, arguments: Sequence[Tensor | None]) -> list[Tensor]:
    # All that follows an unknown rank lands here, so the search for dtypes is remembered.
    key = ("dtypes", scope.node.call, *arguments)
    if key not in scope.results:
        scope.results[key] = dtypes_only(scope, arguments)
    return list(scope.results[key])


def _run(scope: Scope, arguments: Sequence[Tensor | None]) -> Sequence[Tensor]:
    """Runs the rule; once for each case, if an input has two ranks."""
    call = scope.node.call
    settled = [argument and settle(argument, scope) for argument in arguments]
    split = next((x.held for x in settled if x and isinstance(x.held, Either)), None)
    if split is None or call.graphs or depth_in(scope.path, *_CASES) >= _MOST_SPLITS:
        return call.run(settled)
    from shapewright.engine.joins import join_cases

    cases = []
    sides = (split.condition, split.then), (negate(split.condition), split.otherwise)
    for label, (condition, side) in zip(_CASES, sides, strict=True):
        inner = scope.child(label, condition)
        picked = [side if x and x.held == split else x for x in settled]
        with Within(inner):
            try:
                outputs = _run(inner, picked)
            except FailsError:
                outputs, inner.failed = (), True
        cases.append((condition, inner, outputs))
    return join_cases(scope, cases)
