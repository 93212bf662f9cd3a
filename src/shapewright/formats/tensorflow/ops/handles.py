"""What the rules of variables, queues and tables share: handles and declared shapes."""

from __future__ import annotations

from shapewright.graph.scope import UnknowableError, current, require, same, unknown
from shapewright.graph.tensor import Handle, Pattern, Shape, Tensor


def handle_to(*declared: Pattern, name: str = "") -> Tensor:
    """The operators that came before resources, and have no V2 in their name, give two strings."""
    dtypes = current().node.call.dtypes
    dims = (2,) if dtypes and dtypes[0] == "string" else ()
    return Tensor(None, dims, held=Handle(frozenset([name]), declared))


def held_by(handle: Tensor) -> Handle:
    if not isinstance(handle.held, Handle):
        raise UnknowableError("what its handle refers to is not known")
    return handle.held


def common_shape(a: Pattern, b: Pattern) -> Pattern:
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(first if first == second else None for first, second in zip(a, b, strict=True))


def some_tensor(pattern: Pattern, reason: str, leading: Shape = ()) -> Tensor:
    """A tensor of a declared shape, with an unknown for each dim that is left open."""
    if pattern is None:
        return Tensor()
    return Tensor(None, (*leading, *(unknown(reason) if dim is None else dim for dim in pattern)))


def require_fit(x: Tensor, pattern: Pattern, skipped: int = 0) -> None:
    """Requires that `x` has the declared shape, after its first `skipped` axes."""
    if x.dims is None or pattern is None:
        return
    rank = skipped + len(pattern)
    require(x.rank == rank, "is given rank {} where it expects {}", x.rank, rank)
    for size, wanted in zip(x.dims[skipped:], pattern, strict=True):
        if wanted is not None:
            same(size, wanted, "is given a size of {} where it expects {}")


def scalars(*inputs: Tensor, output_count: int) -> list[Tensor]:
    """The rule of an operator whose every output is a scalar."""
    return [Tensor(None, ())] * output_count
