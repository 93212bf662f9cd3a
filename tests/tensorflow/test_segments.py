"""Sums and counts by segment or bin, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
SIZES = grid(n=[1, 2, 4], m=[1, 2, 4])
ROWS, IDS = fed("n", 3), fed("m", dtype="int32")
KINDS = ["Sum", "Mean", "SqrtN"]


def counting(x):
    return tf.range(tf.size(x))


@pytest.mark.parametrize("kind", ["Sum", "Mean", "Prod", "Max", "Min"])
def test_sorted(kind):
    def write(x, ids):
        return getattr(raw, f"Segment{kind}")(data=x[1:], segment_ids=counting(ids[1:]) * 2)

    check(graph(write, ROWS, IDS), SIZES)


def test_last_segment_that_rests_on_the_data_is_not_guessed():
    ids = fed("m", dtype="int32", data=lambda shape, _: range(5, 5 + shape[0]))
    built = graph(
        lambda x, i: [tf.segment_sum(x, i), tf.sparse.segment_sum(x, i * 0, i)], ROWS, ids
    )
    check(built, SIZES, exact=False)


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_unsorted(kind):
    def write(x, ids):
        operator = getattr(raw, f"UnsortedSegment{kind}")
        return operator(data=x, segment_ids=counting(ids) - 1, num_segments=2)

    check(graph(write, ROWS, IDS), SIZES)


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_unsorted_follows_sizes(kind):
    """TFLite's converter merges the axes of an Einsum's operand this way."""

    def write(x):
        operator = getattr(raw, f"UnsortedSegment{kind}")
        return tf.zeros(operator(data=tf.shape(x), segment_ids=[1, -1, 0, 1], num_segments=2))

    check(graph(write, fed("n", 5, 3, "m")), SIZES)


def test_unsorted_by_a_matrix_of_ids_with_its_gradient():
    def write(x, ids):
        y = tf.unsorted_segment_sum(x, ids, tf.shape(x)[0] + 1)
        return [y, *tf.gradients(y, x)]

    check(graph(write, fed("n", 2, 3), fed("m", 2, dtype="int32")), SIZES)


def test_ids_of_empty_rows_are_not_checked():
    check(graph(lambda x: tf.unsorted_segment_sum(x[:, 1:], [0, 7], 2), fed("n", "m")), SIZES)


@pytest.mark.parametrize("count", [None, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_picked(kind, count):
    def write(x, ids):
        given = {"data": x, "indices": counting(ids[1:]), "segment_ids": counting(ids[1:])}
        if count is None:
            return getattr(raw, f"SparseSegment{kind}")(**given)
        return getattr(raw, f"SparseSegment{kind}WithNumSegments")(**given, num_segments=count)

    check(graph(write, ROWS, IDS), SIZES)


@pytest.mark.parametrize("kind", KINDS)
def test_picked_gradient(kind):
    def write(x, ids):
        given = {"grad": x, "indices": [0, 2, 0, 1], "segment_ids": ids}
        dense = getattr(raw, f"SparseSegment{kind}Grad")(**given, output_dim0=tf.size(x))
        return [dense, getattr(raw, f"SparseSegment{kind}GradV2")(**given, dense_output_dim0=5)]

    check(graph(write, ROWS, IDS), SIZES)


COUNTS = {
    "flat": lambda x, w: raw.Bincount(arr=x, size=tf.size(x) - 2, weights=w[1:]),
    "dense": lambda x, w: raw.DenseBincount(input=x, size=tf.size(w), weights=w[1:]),
    "dense_rows": lambda x, w: raw.DenseBincount(input=x[:, None], size=5, weights=w[:0]),
    "sparse": lambda x, w: [
        raw.SparseBincount(
            indices=[[0] * rank],
            values=x[:1],
            dense_shape=tf.fill([rank], tf.size(w, out_type="int64")),
            size=4,
            weights=w[:0],
        )
        for rank in (1, 2)
    ],
    "ragged": lambda x, w: raw.RaggedBincount(
        splits=tf.cast(tf.range(tf.size(x) + 1), "int64"), values=x, size=3, weights=w[:0]
    ),
    "histogram": lambda x, w: tf.histogram_fixed_width(w, [0.0, 1.0], tf.size(x) - 1),
}


@pytest.mark.parametrize("name", COUNTS)
def test_count(name):
    check(graph(COUNTS[name], fed("n", dtype="int32"), fed("m")), SIZES)
