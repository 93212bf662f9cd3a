"""Operators on ragged tensors, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
SIZES = grid(n=[1, 2, 4], m=[1, 3])
MATRIX = fed("n", "m")


def ragged(x):
    """One row of `x` in each row, but for the first."""
    splits = tf.range(tf.shape(x, out_type="int64")[0])
    return tf.RaggedTensor.from_row_splits(x[1:], splits, validate=False)


def words(x):
    return tf.cast(ragged(x[:, 0]), "int64")


def gathered(x, indices):
    return raw.RaggedGather(
        params_nested_splits=[tf.constant([0, 1, 1], "int64")],
        params_dense_values=x,
        indices=indices,
        OUTPUT_RAGGED_RANK=indices.shape.rank,
    )


def encoded(x):
    return raw.RaggedTensorToVariant(
        rt_nested_splits=[ragged(x).row_splits], rt_dense_values=x[1:], batched_input=True
    )


def decoded(x):
    return raw.RaggedTensorFromVariant(
        encoded_ragged=encoded(x), input_ragged_rank=0, output_ragged_rank=1, Tvalues="float32"
    )


def filled(x):
    ids, rows = tf.zeros(tf.shape(x)[1:], "int64"), tf.shape(x, out_type="int64")[0]
    return raw.RaggedFillEmptyRows(value_rowids=ids, values=x[0], nrows=rows, default_value=0.0)


def by_row_ids(x):
    ids = tf.zeros(tf.shape(x)[:1], "int64")
    return tf.RaggedTensor.from_value_rowids(x, ids, tf.size(x, out_type="int64"), validate=False)


EXACT = {
    "range": lambda x: raw.RaggedRange(starts=x[0], limits=x[:, 0], deltas=1.0)[0],
    "range_of_scalars": lambda x: raw.RaggedRange(starts=0.0, limits=x[0, 0], deltas=1.0)[0],
    "gather": lambda x: gathered(x, tf.cast(x, "int32"))[0],
    "to_sparse": lambda x: ragged(x).to_sparse(),
    "to_dense": lambda x: [ragged(x).to_tensor(shape=[rows, 2, None]) for rows in (None, 3)],
    "to_dense_by_row_ids": lambda x: by_row_ids(x).to_tensor(shape=[None, 2, None]),
    "encode": lambda x: tf.zeros(tf.shape(encoded(x))),
    "decode": lambda x: decoded(x)[0],
    "fill": lambda x: filled(x)[2:],
    "fill_gradient": lambda x: raw.RaggedFillEmptyRowsGrad(
        reverse_index_map=filled(x)[3], grad_values=filled(x)[1]
    ),
    "cross": lambda x: [
        tf.ragged.cross_hashed([y, y]).row_splits
        for y in (words(x), words(x).to_sparse(), tf.cast(x, "int64"))
    ],
}

BY_DATA = {
    "range": lambda x: tf.ragged.range(x[0] + 2),
    "gather": lambda x: gathered(x, tf.cast(x, "int32")),
    "to_dense": lambda x: [ragged(x).to_tensor(), tf.sparse.to_dense(ragged(x).to_sparse())],
    "decode": decoded,
    "fill": filled,
    "cross": lambda x: tf.ragged.cross([words(x), words(x).to_sparse()]),
    "count": lambda x: raw.RaggedCountSparseOutput(
        splits=words(x).row_splits, values=words(x).values, weights=x[0, :0], binary_output=False
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_operator(name):
    check(graph(EXACT[name], MATRIX), SIZES)


@pytest.mark.parametrize("name", BY_DATA)
def test_row_lengths_are_not_guessed(name):
    check(graph(BY_DATA[name], MATRIX), SIZES, exact=False)
