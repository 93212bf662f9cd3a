"""Applies a rule to what a runtime knows of a node's inputs as it loads the model: only numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from shapewright.algebra import Facts, TooLargeError, symbol
from shapewright.engine.frame import Frame
from shapewright.engine.walker import record_unloadable
from shapewright.errors import show_traceback
from shapewright.graph.nodes import Node
from shapewright.graph.records import SKIPPED, Remark, ShapeEnvironment, Site
from shapewright.graph.scope import FailsError, Scope, UnknowableError, Within
from shapewright.graph.tensor import Element, Pattern, Tensor


class Seen(NamedTuple):
    """What the loader knows of a tensor."""

    dtype: str | None = None
    pattern: Pattern = None
    values: tuple[Element, ...] | None = None
    is_sure: bool = False  # otherwise it may know less


class LoadFault(NamedTuple):
    """A node that fails on what the loader knows, whether or not it runs."""

    site: Site
    holder: Site  # the node of the main graph that it is, or lies in
    problem: str
    is_sure: bool

    def record(self, frame: Frame, advice: str = "") -> None:
        if self.is_sure:
            problem = f"{self.problem}, so the model does not load{advice}"
            record_unloadable(frame, self.site, problem)
        else:
            subject = "it" if self.site == self.holder else f"it holds {self.site.name}, which"
            doubt = f"{subject} {self.problem}, so the model may not load"
            frame.scope.remarks.append(Remark(SKIPPED, self.holder, doubt))


def surest(faults: Iterable[LoadFault]) -> LoadFault | None:
    return max(faults, key=lambda fault: fault.is_sure, default=None)


def outputs_at_load(
    node: Node, inputs: Sequence[Seen | None], *, is_strict: bool = False
) -> Sequence[Tensor] | str:
    """The node's outputs, or its problem. Each size that is not known gets a symbol."""
    sizes = (symbol(f"size_{order}", order=order, low=1) for order in count())

    def tensor(x: Seen) -> Tensor:
        dims = tuple(next(sizes) if n is None else n for n in x.pattern or ())
        return Tensor(x.dtype, None if x.pattern is None else dims, x.values)

    scope = Scope(ShapeEnvironment(set()), Facts())
    scope.node, scope.learns, scope.environment.is_strict = node, False, is_strict
    with Within(scope):
        try:
            return node.call.run([x and tensor(x) for x in inputs]) if node.call.rule else ()
        except (UnknowableError, TooLargeError):
            return ()
        except FailsError as error:
            return str(error)
        except Exception as error:  # noqa: BLE001 - inference has judged the node on its real inputs
            show_traceback(error)
            return ()
