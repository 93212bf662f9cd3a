"""Lookup tables."""

from __future__ import annotations

from math import prod

from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import (
    handle_to,
    held_by,
    require_fit,
    scalars,
    some_tensor,
)
from shapewright.graph.axes import independent
from shapewright.graph.scope import UnknowableError, require, unknown
from shapewright.graph.tensor import Pattern, Tensor

_OPEN = "the table leaves it open"


def _shapes(handle: Tensor) -> tuple[Pattern, ...]:
    """Of a key and a value as they are looked up, and then as they are exported."""
    declared = held_by(handle).declared
    if len(declared) != 4:
        raise UnknowableError("its handle is not a table's")
    return declared


@op("HashTable", "HashTableV2", "AnonymousHashTable")
@op("MutableHashTable", "MutableHashTableV2", "AnonymousMutableHashTable")
@op("MutableHashTableOfTensors", "MutableHashTableOfTensorsV2")
@op("AnonymousMutableHashTableOfTensors")
def table(*, value_shape: Pattern = ()) -> Tensor:
    return handle_to((), value_shape, (), value_shape)


@op("MutableDenseHashTable", "MutableDenseHashTableV2", "AnonymousMutableDenseHashTable")
def dense_table(empty_key: Tensor, *deleted_key: Tensor, value_shape: Pattern) -> Tensor:
    """It exports its buckets, in which even a scalar has an axis."""
    key = empty_key.pattern
    return handle_to(key, value_shape, _flat(key), _flat(value_shape))


def _flat(pattern: Pattern) -> Pattern:
    return (None if pattern is None or None in pattern else prod(n or 0 for n in pattern),)


@op("LookupTableFind", "LookupTableFindV2")
def find(handle: Tensor, keys: Tensor, default: Tensor) -> Tensor:
    key, value, *_ = _shapes(handle)
    if key is None:
        raise UnknowableError("the rank of the table's keys is not known")
    count = keys.rank - len(key)
    require(count >= 0, "has keys of rank {}, below the table's", keys.rank)
    require_fit(keys, key, count)
    # A default may also come for each key, and then it runs along with the keys.
    independent(keys.shape[:count] if default.dims == value else ())
    return some_tensor(value, _OPEN, keys.shape[:count])


@op("LookupTableExport", "LookupTableExportV2")
def export(handle: Tensor) -> list[Tensor]:
    count = unknown("it counts the table's entries")
    return [some_tensor(pattern, _OPEN, (count,)) for pattern in _shapes(handle)[2:]]


op("LookupTableSize", "LookupTableSizeV2")(scalars)
