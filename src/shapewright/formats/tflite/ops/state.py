"""Resource variables and hash tables."""

from __future__ import annotations

from shapewright.formats.tflite.ops import op
from shapewright.graph.scope import premise
from shapewright.graph.tensor import Handle, Pattern, Tensor
from shapewright.rules.elementwise import pointwise


@op("VAR_HANDLE")
def variable_handle(
    *, container: str = "", shared_name: str = "", stored_shape: tuple[int, ...] = ()
) -> Tensor:
    name = f"{container}/{shared_name}" if container else shared_name
    return Tensor(None, stored_shape, held=Handle(frozenset([name]), ()))


@op("READ_VARIABLE")
def read(handle: Tensor, *, stored_shape: tuple[int, ...], stored_pattern: Pattern) -> Tensor:
    """The kernel keeps the stored shape, unless that is empty: then it takes the variable's."""
    if stored_pattern is None:
        return Tensor()
    if not stored_shape:
        premise("variables keep their declared shapes")
    return Tensor(None, stored_shape)


@op("ASSIGN_VARIABLE", "HASHTABLE_IMPORT")
def assign(handle: Tensor, *values: Tensor) -> list[Tensor]:
    return []


@op("HASHTABLE", "HASHTABLE_SIZE")
def one_element(*table: Tensor) -> Tensor:
    return Tensor(None, (1,))


@op("HASHTABLE_FIND")
def find(table: Tensor, keys: Tensor, default: Tensor) -> Tensor:
    return pointwise(keys, None)
