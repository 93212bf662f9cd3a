"""Rules for a user's own operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, TypeVar

from shapewright.graph import scope
from shapewright.graph import tensor as internal
from shapewright.graph.registry import CUSTOM
from shapewright.result.sizes import Condition, Dim, Size, unwrap
from shapewright.result.tensors import Tensor, public_tensor

_Rule = TypeVar("_Rule", bound=Callable[..., Tensor | Sequence[Tensor]])


def op(name: str, *, domain: str = "", since: int = 0) -> Callable[[_Rule], _Rule]:
    """Registers the rule of an operator, from version `since` of its domain on.

    The rule takes a Tensor for each input (None for one left out) and, by keyword, the attributes
    that it names. It gives a Tensor, or one for each output; a dim of None is an unknown. It is
    not called for an input of unknown rank.
    """

    def register(rule: _Rule) -> _Rule:
        wanted = [p.name for p in signature(rule).parameters.values() if p.kind is p.KEYWORD_ONLY]

        def adapted(*inputs: internal.Tensor | None) -> list[internal.Tensor]:
            attributes = scope.current().node.call.attributes
            keywords = {key: _public(attributes[key]) for key in wanted if key in attributes}
            arguments = list(map(_public, inputs))
            try:
                result = rule(*arguments, **keywords)
                return [_internal(y) for y in ([result] if isinstance(result, Tensor) else result)]
            except scope.FailsError:
                raise
            except Exception as error:
                raise scope.UnknowableError(f"its custom rule raised {error!r}") from error

        CUSTOM.op(name, domain=domain, since=since)(adapted)
        return rule

    return register


def require(condition: Condition | bool, reason: str = "") -> None:
    """In a custom rule: the operator fails unless this holds, as in `require(width % 2 == 0)`."""
    text = reason or (f"needs {condition}" if condition is not False else "cannot take these sizes")
    scope.require(unwrap(condition), "{}", text)


def _public(value: Any) -> Any:
    if not isinstance(value, internal.Tensor):
        return value
    if value.dims is None and value.held is None:
        raise scope.UnknowableError("the rank of an input is not known")
    return public_tensor(value, scope.current().facts)


def _internal(tensor: Tensor) -> internal.Tensor:
    dims = None if tensor.shape is None else tuple(map(_size, tensor.shape))
    return internal.Tensor(tensor.dtype, dims)


def _size(dim: Dim | None) -> Any:
    if dim is None:
        return scope.unknown("its custom rule leaves it open")
    return unwrap(dim) if isinstance(dim, Size) else operator.index(dim)
