"""Variables: reading, assigning and scattering.

An assignment may change a variable's shape for every read, also for those that come before it in
the graph and see it in the next run. So what is left of the shape goes into the environment's
`resource_shapes`.
"""

from __future__ import annotations

from shapewright.algebra import equal, unequal
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import (
    common_shape,
    held_by,
    require_fit,
    scalars,
    some_tensor,
)
from shapewright.formats.tensorflow.ops.indexing import gather_nd as tensor_gather_nd
from shapewright.graph.scope import current, premise, proves, require, same
from shapewright.graph.tensor import UNKNOWN, Handle, Pattern, Tensor
from shapewright.rules import indexing, reshaping

_KEEP_SHAPES = "variables keep their declared shapes"
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's shared name for "not shared"
_UPDATES = ("Update", "Add", "Sub", "Min", "Max")


def _variable(shape: Pattern, shared_name: str) -> Handle:
    scope = current()
    scope.is_pure = False
    name = scope.site.name if shared_name in ("", _ANONYMOUS) else shared_name
    return Handle(frozenset([name]), (shape,))


def lasting_shape(variable: Tensor) -> Pattern:
    """What is left of the declared shape after every assignment."""
    held, resource_shapes = variable.held, current().environment.resource_shapes
    if not isinstance(held, Handle) or len(held.declared) != 1:
        return None
    (pattern,) = held.declared
    for name in held.names if resource_shapes else ():
        pattern = common_shape(pattern, resource_shapes.get(("variable", name), pattern))
    return pattern


def _loosen(variable: Tensor, pattern: Pattern) -> None:
    resource_shapes = current().environment.resource_shapes
    if pattern != lasting_shape(variable):
        for name in held_by(variable).names:
            key = "variable", name
            resource_shapes[key] = common_shape(pattern, resource_shapes.get(key, pattern))


def _kept_by(value: Tensor, pattern: tuple[int | None, ...], *, trusts: bool) -> Pattern:
    """What an assignment leaves of a shape. With `trusts`, all that it is not seen to change."""
    current().is_pure = False
    if value.dims is None and trusts:
        premise(_KEEP_SHAPES)
        return pattern
    if value.dims is None or value.rank != len(pattern):
        return None
    kept = []
    for size, declared in zip(value.dims, pattern, strict=True):
        stays = declared is None or proves(equal(size, declared))
        if not stays and trusts and declared is not None and not proves(unequal(size, declared)):
            premise(_KEEP_SHAPES)
            stays = True
        kept.append(declared if stays else None)
    return tuple(kept)


@op("Variable", "VariableV2", "TemporaryVariable")
def reference(*, shape: Pattern = None, shared_name: str = "") -> Tensor:
    """Each reader sees it at another time, so no one unknown can stand for a dim that changes."""
    held = _variable(shape, shared_name)
    pattern = lasting_shape(Tensor(held=held))
    if pattern is None or None in pattern:
        return UNKNOWN
    return some_tensor(pattern, "")._replace(held=held)


@op("VarHandleOp")
def variable_handle(*, shape: Pattern = None, shared_name: str = "") -> Tensor:
    return Tensor(None, (), held=_variable(shape, shared_name))


@op("ReadVariableOp")
def read(handle: Tensor, *, dtype: str | None = None) -> Tensor:
    held_by(handle)
    return some_tensor(lasting_shape(handle), "the variable may change its shape").retyped(dtype)


@op("VariableShape")
def variable_shape(handle: Tensor, *, out_type: str) -> Tensor:
    return reshaping.shape_of(read(handle), out_type)


@op("Assign")
def assign(variable: Tensor, value: Tensor, *, validate_shape: bool) -> Tensor:
    if validate_shape:
        return accumulate(variable, value)
    if (pattern := lasting_shape(variable)) is not None:
        _loosen(variable, _kept_by(value, pattern, trusts=False))
    elif variable.dims is not None and variable.held is None:
        premise(_KEEP_SHAPES)  # it could be any variable
    return value.alike()._replace(held=variable.held if value.dims == variable.dims else None)


@op("AssignVariableOp")
def assign_resource(handle: Tensor, value: Tensor, *, validate_shape: bool) -> list[Tensor]:
    """It checks no shape by default, yet nearly all of them restore or initialise a variable."""
    if not isinstance(handle.held, Handle):
        premise(_KEEP_SHAPES)
    elif (pattern := lasting_shape(handle)) is not None:
        # Even `validate_shape` lets anything into a variable that has no value yet.
        trusts = validate_shape or not current().learns
        _loosen(handle, _kept_by(value, pattern, trusts=trusts))
    return []


@op("AssignAdd", "AssignSub")
def accumulate(variable: Tensor, value: Tensor) -> Tensor:
    if variable.dims is None:
        return value.alike()
    require_fit(value, lasting_shape(variable))
    return updated(variable)


@op("AssignAddVariableOp", "AssignSubVariableOp")
def accumulate_resource(handle: Tensor, value: Tensor) -> list[Tensor]:
    require_fit(value, lasting_shape(handle))
    return []


@op("DestroyTemporaryVariable")
def last_value(variable: Tensor) -> Tensor:
    return variable.alike()


def updated(variable: Tensor) -> Tensor:
    """The same variable with other elements."""
    return Tensor(variable.dtype, variable.dims, held=variable.held)


@op(*(f"Scatter{how}" for how in (*_UPDATES, "Mul", "Div")))
def scatter(variable: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    pattern = lasting_shape(variable)
    if pattern and updates.dims and indices.dims is not None:
        require_fit(updates, pattern[1:], indices.rank)
        for pair in zip(indices.dims, updates.dims, strict=False):
            same(*pair, "has {} indices for {} updates")
    return updated(variable)


@op(*(f"ScatterNd{how}" for how in _UPDATES))
def scatter_nd(variable: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    return updated(variable)


@op("ResourceGather")
def gather(handle: Tensor, indices: Tensor, *, batch_dims: int) -> Tensor:
    x = read(handle)
    if batch_dims == 0:
        return indexing.gather(x, indices, 0, from_back=False)
    require(0 < batch_dims < x.rank, "has {} batch axes at rank {}", batch_dims, x.rank)
    # Unlike GatherV2, it lets an index reach into the next sample.
    batch, rest = x.shape[:batch_dims], x.shape[batch_dims + 1 :]
    return x.reshaped(*batch, *indices.shape[batch_dims:], *rest)


@op("ResourceGatherNd")
def gather_nd(handle: Tensor, indices: Tensor, *, bad_indices_policy: str = "") -> Tensor:
    return tensor_gather_nd(read(handle), indices, bad_indices_policy=bad_indices_policy)


op("IsVariableInitialized", "VarIsInitializedOp", "CountUpTo", "ResourceCountUpTo")(scalars)
op("MutexV2", "MutexLock")(scalars)
