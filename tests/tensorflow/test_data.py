"""Datasets, optionals, readers and parsers, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw, io = tf.raw_ops, tf.io
MATRIX, SIZES = fed("n", "m"), grid(n=[1, 2, 4], m=[3])


def floats(count):
    return tf.train.Feature(float_list=tf.train.FloatList(value=[1.0] * count))


FEATURES = tf.train.Features(feature={key: floats(6) for key in "abcd"})
EXAMPLE = tf.train.Example(features=FEATURES).SerializeToString()
SEQUENCE = tf.train.SequenceExample(
    context=FEATURES,
    feature_lists={"feature_list": {key: {"feature": [floats(6)] * 5} for key in "efg"}},
).SerializeToString()
FLOAT, FIXED = [tf.float32], io.FixedLenFeature([2, 3], tf.float32)


def copies(record, x):
    return tf.fill(tf.shape(x)[:1], record)


def rows(x):
    return tf.data.Dataset.from_tensor_slices(tf.ensure_shape(x, [None, 3]))


def next_of(dataset):
    iterator = tf.data.make_initializable_iterator(dataset)
    with tf.control_dependencies([iterator.initializer]):
        return iterator.get_next()


def optional_from_branch(x):
    optional = tf.cond(x[0, 0] < 1, lambda: raw.OptionalFromValue(components=[x]), raw.OptionalNone)
    (value,) = raw.OptionalGetValue(optional=optional, output_types=FLOAT, output_shapes=[None])
    return value, raw.OptionalHasValue(optional=optional)


def optional_of_two(x):
    optional = tf.cond(
        x[0, 0] < 1, lambda: raw.OptionalFromValue(components=[x, x[0]]), raw.OptionalNone
    )
    shapes = [[None, 3], [3]]
    return raw.OptionalGetValue(optional=optional, output_types=FLOAT * 2, output_shapes=shapes)


EXACT = {
    "iterator": lambda x: next_of(rows(x).map(tf.abs).repeat().shuffle(3).batch(5, True)),
    "one_shot": lambda x: tf.data.make_one_shot_iterator(tf.data.Dataset.range(99)).get_next(),
    "single": lambda x: [rows(x).take(1).get_single_element(), rows(x).cardinality()],
    "reduce": lambda x: rows(x).reduce(tf.zeros(3), tf.add),
    "optional": optional_from_branch,
    "csv": lambda x: io.decode_csv(tf.fill(tf.shape(x), "1,a"), [[0], [""]]),
    "dense_features": lambda x: io.parse_example(copies(EXAMPLE, x), {"a": FIXED}),
    "serialize": io.serialize_tensor,
}


def examples(records):
    return raw.ParseExampleV2(
        serialized=records,
        names=tf.constant([], tf.string),
        sparse_keys=["a"],
        dense_keys=["b", "c"],
        ragged_keys=["d"],
        dense_defaults=[tf.zeros([2, 3]), 0.0],
        num_sparse=1,
        sparse_types=FLOAT,
        ragged_value_types=FLOAT,
        ragged_split_types=[tf.int64],
        dense_shapes=[[2, 3], [None, 2]],
    )


SEQUENCE_KEYS = {
    "context_sparse_keys": ["a"],
    "context_dense_keys": ["b"],
    "feature_list_sparse_keys": ["e"],
    "feature_list_dense_keys": ["f"],
    "context_sparse_types": FLOAT,
    "context_dense_shapes": [[2, 3]],
    "feature_list_sparse_types": FLOAT,
    "feature_list_dense_types": FLOAT,
    "feature_list_dense_shapes": [[3, 2]],
    "context_dense_defaults": [np.zeros((2, 3), "f")],
}
COUNTS = {"Ncontext_sparse": 1, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 1}


def sequences(records):
    return raw.ParseSequenceExampleV2(
        serialized=records,
        debug_name=tf.constant([], tf.string),
        context_ragged_keys=["c"],
        feature_list_ragged_keys=["g"],
        feature_list_dense_missing_assumed_empty=[False],
        context_ragged_value_types=FLOAT,
        context_ragged_split_types=[tf.int64],
        feature_list_ragged_value_types=FLOAT,
        feature_list_ragged_split_types=[tf.int64],
        **SEQUENCE_KEYS,
        **COUNTS,
    )


EXAMPLE_KEYS = {
    "sparse_keys": ["a"],
    "dense_keys": ["b"],
    "dense_defaults": [np.float32(0)],
    "sparse_types": FLOAT,
    "dense_shapes": [[None, 2]],
}


def messages(x):
    about = {"message_type": "tensorflow.TensorShapeProto.Dim", "field_names": ["size"]}
    sizes, values = io.decode_proto(copies(b"\x08\x01", x), output_types=[tf.int64], **about)
    return sizes, values, io.encode_proto(sizes, values, **about)


PARTLY = {
    "short_batch": lambda x: next_of(rows(x).batch(3)),
    "optional_of_two": optional_of_two,
    "examples": lambda x: [examples(copies(EXAMPLE, x)), examples(copies(EXAMPLE, x[1:]))],
    "example": lambda x: examples(EXAMPLE),
    "old_examples": lambda x: raw.ParseExample(
        serialized=copies(EXAMPLE, x), names=tf.constant([], tf.string), **EXAMPLE_KEYS
    ),
    "old_example": lambda x: raw.ParseSingleExample(
        serialized=EXAMPLE, num_sparse=1, **EXAMPLE_KEYS
    ),
    "sequences": lambda x: sequences(copies(SEQUENCE, x)),
    "sequence": lambda x: sequences(SEQUENCE),
    "old_sequences": lambda x: raw.ParseSequenceExample(
        serialized=copies(SEQUENCE, x),
        debug_name=tf.constant([], tf.string),
        feature_list_dense_missing_assumed_empty=[],
        Ncontext_dense=1,
        **SEQUENCE_KEYS,
        **COUNTS,
    ),
    "old_sequence": lambda x: raw.ParseSingleSequenceExample(
        serialized=SEQUENCE,
        debug_name="",
        feature_list_dense_missing_assumed_empty=tf.constant([], tf.string),
        **SEQUENCE_KEYS,
    ),
    "messages": messages,
}


@pytest.mark.parametrize("name", EXACT)
def test_operator(name):
    check(graph(EXACT[name], MATRIX), SIZES)


@pytest.mark.parametrize("name", PARTLY)
def test_operator_with_sizes_from_data(name):
    built = graph(PARTLY[name], MATRIX)
    check(built, SIZES, exact=False)
    assert all(y.shape is not None for y in built.infer().outputs.values())


def test_files(tmp_path):
    path = tmp_path / "lines.txt"
    path.write_text("a\nb\nc\n")

    def write(x):
        files, reader = tf.queue.FIFOQueue(99, [tf.string], [[]]), tf.TextLineReader()
        with tf.control_dependencies([files.enqueue_many([[str(path)] * 3])]):
            lines = [*reader.read(files), *reader.read_up_to(files, 2)]
        found = io.matching_files(str(path))
        return *lines, reader.num_records_produced(), found, io.read_file(found[0])

    built = graph(write, MATRIX)
    check(built, SIZES, exact=False)
    assert [len(y.shape) for y in built.infer().outputs.values()] == [0, 0, 1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda x: tf.py_func(np.ravel, [x], tf.float32), "Python function"),
        (lambda x: tf.py_function(tf.transpose, [x], tf.float32), "Python function"),
        (lambda x: io.parse_tensor(io.serialize_tensor(x), tf.float32), "part of its data"),
    ],
)
def test_a_shape_that_the_file_cannot_tell_says_why(write, reason):
    built = graph(write, MATRIX)
    check(built, SIZES, exact=False)
    (output,) = built.infer().outputs.values()
    assert output.shape is None
    assert reason in str(output.lost)
