"""Operators that parse records: Examples, SequenceExamples, CSV and any protobuf."""

from __future__ import annotations

from collections.abc import Sequence, Sized

from shapewright.algebra import Size
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.handles import some_tensor
from shapewright.graph.axes import independent
from shapewright.graph.scope import require, unknown
from shapewright.graph.tensor import Pattern, Shape, Tensor, vector
from shapewright.rules.elementwise import pointwise

_LONGEST = "it is the length of the longest feature"
_VALUES = "it counts a feature's values"
_STEPS = "it counts a feature list's steps"


def _batch(records: Tensor) -> Shape:
    require(records.rank <= 1, "parses records of rank {}", records.rank)
    return records.shape


def _sparse(batch: Shape, features: Sized, own_axes: int = 1) -> list[Tensor]:
    """The indices of every feature, then their values, then their shapes."""
    counts = [unknown(_VALUES) for _ in range(len(features))]
    return [
        *(Tensor(None, (count, len(batch) + own_axes)) for count in counts),
        *(Tensor(None, (count,)) for count in counts),
        *(vector([*batch, *(unknown(_LONGEST) for _ in range(own_axes))]) for _ in counts),
    ]


def _dense(batch: Shape, shapes: Sequence[Pattern]) -> list[Tensor]:
    return [some_tensor(shape, _LONGEST, batch) for shape in shapes]


def _steps(batch: Shape, shapes: Sequence[Pattern]) -> list[Tensor]:
    return [some_tensor(shape, _LONGEST, (*batch, unknown(_STEPS))) for shape in shapes]


def _vectors(features: Sized, length: Size | str) -> list[Tensor]:
    """One for each feature, of this length, or of an unknown one for this reason."""
    return [
        Tensor(None, (unknown(length) if isinstance(length, str) else length,))
        for _ in range(len(features))
    ]


@op("ParseExample")
def parse_batch(
    records: Tensor, *keys: Tensor, sparse_types: Sized, dense_shapes: Sequence[Pattern]
) -> list[Tensor]:
    batch = records.unpack(1)
    return [*_sparse(batch, sparse_types), *_dense(batch, dense_shapes)]


@op("ParseSingleExample")
def parse_one(
    record: Tensor, *defaults: Tensor, sparse_types: Sized, dense_shapes: Sequence[Pattern]
) -> list[Tensor]:
    return [*_sparse((), sparse_types), *_dense((), dense_shapes)]


@op("ParseExampleV2")
def parse_examples(
    records: Tensor,
    *keys: Tensor,
    sparse_types: Sized,
    dense_shapes: Sequence[Pattern],
    ragged_value_types: Sized,
) -> list[Tensor]:
    batch = _batch(records)
    if not sparse_types and not ragged_value_types and all(map(_is_fixed, dense_shapes)):
        independent(batch)
    return [
        *_sparse(batch, sparse_types),
        *_dense(batch, dense_shapes),
        *_vectors(ragged_value_types, _VALUES),
        *_vectors(ragged_value_types, batch[0] + 1 if batch else 0),
    ]


def _is_fixed(shape: Pattern) -> bool:
    return shape is not None and None not in shape


@op("ParseSequenceExample", "ParseSequenceExampleV2")
def parse_sequences(
    records: Tensor,
    *keys: Tensor,
    context_sparse_types: Sized,
    context_dense_shapes: Sequence[Pattern],
    context_ragged_value_types: Sized = (),
    feature_list_sparse_types: Sized,
    feature_list_dense_shapes: Sequence[Pattern],
    feature_list_ragged_value_types: Sized = (),
) -> list[Tensor]:
    batch = _batch(records)
    splits = Tensor(None, tuple(size + 1 for size in batch))
    return [
        *_sparse(batch, context_sparse_types),
        *_dense(batch, context_dense_shapes),
        *_vectors(context_ragged_value_types, _VALUES),
        *[splits] * len(context_ragged_value_types),
        *_sparse(batch, feature_list_sparse_types, 2),
        *_steps(batch, feature_list_dense_shapes),
        *[Tensor(None, batch)] * len(feature_list_dense_shapes),
        *_vectors(feature_list_ragged_value_types, _VALUES),
        *[splits] * len(feature_list_ragged_value_types),
        *_vectors(feature_list_ragged_value_types, _STEPS),
    ]


@op("ParseSingleSequenceExample")
def parse_one_sequence(
    record: Tensor,
    *keys: Tensor,
    context_sparse_types: Sized,
    context_dense_shapes: Sequence[Pattern],
    feature_list_sparse_types: Sized,
    feature_list_dense_shapes: Sequence[Pattern],
) -> list[Tensor]:
    return [
        *_sparse((), context_sparse_types),
        *_dense((), context_dense_shapes),
        *_sparse((), feature_list_sparse_types, 2),
        *_steps((), feature_list_dense_shapes),
    ]


@op("DecodeCSV")
def decode_csv(records: Tensor, *defaults: Tensor) -> list[Tensor]:
    return [pointwise(records, None)] * len(defaults)


@op("DecodeProtoV2")
def decode_messages(records: Tensor, *, field_names: Sized) -> list[Tensor]:
    fields = _dense(records.shape, [(None,)] * len(field_names))
    return [Tensor(None, (*records.shape, len(field_names))), *fields]


@op("EncodeProto")
def encode_messages(counts: Tensor, *fields: Tensor) -> Tensor:
    return Tensor(None, counts.shape[: counts.axis(-1)])
