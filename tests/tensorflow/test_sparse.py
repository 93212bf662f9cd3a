"""Operators on sparse tensors, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
SIZES = grid(n=[1, 2, 4], m=[1, 2, 5])
MATRIX = fed("n", "m", data=lambda shape, _: np.indices(shape).sum(0) % 3)


def column(x):
    """A sparse tensor with an entry in each row but the first, so that their count is a formula."""
    sizes = tf.shape(x, out_type="int64")
    rows = tf.range(1, sizes[0])
    return tf.SparseTensor(tf.stack([rows, rows * 0], 1), x[1:, 0], sizes)


def whole(s):
    return tf.cast(s, "int64")


def parts(s, *names):
    return dict(zip(names, (s.indices, s.values, s.dense_shape), strict=True))


def densified(s):
    return tf.zeros(s.dense_shape)


def compressed(x):
    return raw.DenseToCSRSparseMatrix(dense_input=x, indices=tf.where(x))


# Each takes a sparse tensor and a dense one of the same shape.
EXACT = {
    "to_dense": lambda s, x: tf.sparse.to_dense(s),
    "to_dense_bounds": lambda s, x: tf.sparse_to_dense([[1, 1]], tf.shape(x), 1.0),
    "to_dense_vector": lambda s, x: tf.sparse_to_dense([0, 1], tf.shape(x)[:1], x[0]),
    "reorder": lambda s, x: tf.sparse.reorder(s),
    "transpose": lambda s, x: tf.sparse.to_dense(tf.sparse.transpose(s)),
    "softmax": lambda s, x: tf.sparse.softmax(s),
    "scaled": lambda s, x: [s * x, s / (x[0] + 1)],
    "reshape": lambda s, x: tf.sparse.to_dense(tf.sparse.reshape(s, [2, 1, -1])),
    "concat": lambda s, x: [y := tf.sparse.concat(-1, [s, column(tf.transpose(x))]), densified(y)],
    "split": lambda s, x: [densified(y) for y in tf.sparse.split(sp_input=s, num_split=2, axis=1)],
    "slice": lambda s, x: densified(tf.sparse.slice(s, [2, 1], [1, 3])),
    "slice_gradient": lambda s, x: tf.gradients(
        tf.sparse.slice(s, [2, 0], [1, 3]).values, s.values
    ),
    "add": lambda s, x: densified(tf.sparse.add(s, column(tf.transpose(x)))),
    "add_gradient": lambda s, x: tf.gradients(tf.sparse.add(s, column(x)).values, s.values),
    "add_dense": lambda s, x: tf.sparse.add(s, tf.transpose(x)),
    "product": tf.sparse.sparse_dense_matmul,
    "product_adjoint": lambda s, x: [
        tf.sparse.sparse_dense_matmul(s, x, adjoint_a=a, adjoint_b=not a) for a in (True, False)
    ],
    "reduce": lambda s, x: [tf.sparse.reduce_sum(s, axes) for axes in (-1, [0, 1], None)],
    "reduce_kept": lambda s, x: tf.sparse.reduce_max(s, 0, keepdims=True),
    "reduce_nothing": lambda s, x: tf.sparse.reduce_sum(s, tf.constant([], "int32")),
    "reduce_sparse": lambda s, x: densified(tf.sparse.reduce_sum_sparse(s, 0)),
    "fill_marks": lambda s, x: raw.SparseFillEmptyRows(
        **parts(s, "indices", "values", "dense_shape"), default_value=0.0
    )[2:],
    "fill_gradient": lambda s, x: tf.gradients(tf.sparse.fill_empty_rows(s, 0.0)[0].values, x),
    "cross_dense": lambda s, x: [y := tf.sparse.cross_hashed([whole(x[1:])] * 2), densified(y)],
    "edit_distance": lambda s, x: tf.edit_distance(whole(s), whole(column(tf.transpose(x)))),
    "set_size": lambda s, x: tf.sets.size(whole(s)),
    "serialize": lambda s, x: [tf.serialize_sparse(s), tf.serialize_many_sparse(s)],
    "store": lambda s, x: [
        store(**parts(s, "sparse_indices", "sparse_values", "sparse_shape"))
        for store in (raw.AddSparseToTensorsMap, raw.AddManySparseToTensorsMap)
    ],
}

# Each gives a sparse tensor, and how many of its leading dense sizes must be known.
BY_DATA = {
    "split": (lambda s, x: tf.sparse.split(sp_input=s, num_split=1, axis=0)[0], 2),
    "slice": (lambda s, x: tf.sparse.slice(s, [0, 1], [2, 2]), 2),
    "add": (lambda s, x: tf.sparse.add(s, column(x), 2.0), 2),
    "maximum": (lambda s, x: tf.sparse.maximum(s, column(x)), 2),
    "reduce": (lambda s, x: tf.sparse.reduce_max_sparse(s, 1, keepdims=True), 2),
    "fill": (lambda s, x: tf.sparse.fill_empty_rows(s, 1.0)[0], 2),
    "cross": (lambda s, x: tf.sparse.cross([whole(s), whole(x)]), 1),
    "cross_hashed": (lambda s, x: tf.sparse.cross_hashed([whole(s), whole(s)]), 1),
    "dense_sets": (lambda s, x: tf.sets.union(whole(x), whole(x[:, :1])), 1),
    "mixed_sets": (lambda s, x: tf.sets.difference(whole(x), whole(s)), 1),
    "sparse_sets": (lambda s, x: tf.sets.intersection(whole(s), whole(s)), 1),
    "count_dense": (lambda s, x: tf.SparseTensor(*counted(whole(x))), 1),
    "count_vector": (lambda s, x: tf.SparseTensor(*counted(whole(x[0]))), 0),
    "count_sparse": (lambda s, x: tf.SparseTensor(*counted(whole(s))), 1),
}

OPAQUE = {
    "deserialize": lambda s, x: tf.deserialize_many_sparse(tf.serialize_many_sparse(s), "float32"),
    "to_dense": lambda s, x: raw.CSRSparseMatrixToDense(sparse_input=compressed(x), type="float32"),
    "components": lambda s, x: raw.CSRSparseMatrixComponents(
        csr_sparse_matrix=compressed(x), index=0, type="float32"
    ),
    "product": lambda s, x: [
        raw.SparseMatrixMatMul(
            a=compressed(y), b=y[..., :1, :], transpose_b=True, transpose_output=t
        )
        for y, t in ((x, False), (tf.stack([x, x]), True))
    ],
}


def counted(x):
    options = {"weights": tf.zeros([0], "int64"), "binary_output": False}
    if isinstance(x, tf.SparseTensor):
        return raw.SparseCountSparseOutput(
            **parts(x, "indices", "values", "dense_shape"), **options
        )
    return raw.DenseCountSparseOutput(values=x, **options)


@pytest.mark.parametrize("name", EXACT)
def test_operator(name):
    check(graph(lambda x: EXACT[name](column(x), x), MATRIX), SIZES)


@pytest.mark.parametrize("name", BY_DATA)
def test_entries_are_not_guessed_but_the_dense_shape_is_followed(name):
    write, known = BY_DATA[name]
    built = graph(lambda x: [y := write(tf.sparse.from_dense(x), x), densified(y)], MATRIX)
    check(built, SIZES, exact=False)
    dense = built.infer(dims={"n": 4, "m": 5}).outputs[built.outputs[-1]]
    assert all(str(size).isdecimal() for size in dense.shape[:known])


@pytest.mark.parametrize("name", OPAQUE)
def test_opaque_contents_are_not_guessed(name):
    check(graph(lambda x: OPAQUE[name](column(x), x), MATRIX), SIZES, exact=False)


@pytest.mark.parametrize("name", EXACT)
def test_dense_shape_that_is_fed_is_not_guessed(name):
    def write(x, sizes):
        s = column(x)
        return EXACT[name](tf.SparseTensor(s.indices, s.values, sizes), x)

    sizes = fed(2, dtype="int64", data=lambda _, given: [given["n"], given["m"]])
    check(graph(write, MATRIX, sizes), [{"n": 2, "m": 2}], exact=False)
