"""Strings and lookup tables, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw, strings = tf.raw_ops, tf.strings
TEXT = fed("n", "m", dtype="object", data=lambda shape, _: np.full(shape, b"12 456 8", object))
SIZES = grid(n=[1, 2, 4], m=[1, 2, 3])
TYPES = {"key_dtype": tf.int64, "value_dtype": tf.float32}


def ids(x):
    return strings.to_hash_bucket_fast(x, 7) + 1


def found(handle, keys, default):
    return raw.LookupTableFindV2(table_handle=handle, keys=keys, default_value=default)


def exported(handle):
    return raw.LookupTableExportV2(table_handle=handle, Tkeys=tf.int64, Tvalues=tf.float32)


def dense_table(key, value_shape):
    empty = np.zeros(key, np.int64)
    return raw.MutableDenseHashTableV2(
        empty_key=empty,
        deleted_key=empty - 1,
        value_dtype=tf.float32,
        value_shape=value_shape,
        initial_num_buckets=8,
    )


def vocabulary(x):
    entries = tf.lookup.KeyValueTensorInitializer(["a"], [0], value_dtype=tf.int64)
    table = tf.lookup.StaticVocabularyTable(entries, 3)
    return tf.function(table.lookup)(x), table.size()


EXACT = {
    "each": lambda x: [f(x) for f in (strings.length, strings.lower, strings.upper, strings.strip)],
    "numbers": lambda x: strings.to_number(strings.as_string(ids(x))),
    "hashes": lambda x: [strings.to_hash_bucket(x, 3), strings.to_hash_bucket_strong(x, 3, [1, 2])],
    "regex": lambda x: [
        f(x, pattern)
        for f in (strings.regex_full_match, lambda y, p: strings.regex_replace(y, p, ""))
        for pattern in ("1", x[0, 0])
    ],
    "base64": lambda x: tf.io.decode_base64(tf.io.encode_base64(x)),
    "transcode": lambda x: strings.unicode_transcode(x, "UTF-8", "UTF-16-BE"),
    "script": lambda x: strings.unicode_script(strings.length(x)),
    "join": lambda x: strings.join([x, "-", tf.transpose(x)]),
    "join_scalars": lambda x: strings.join([x[0, 0], "-"]),
    "reduce_join": lambda x: [
        strings.reduce_join(x, a, k) for a in (None, -1, []) for k in (False, True)
    ],
    "substr": lambda x: [strings.substr(x, 0, 1), strings.substr(x, [0, 1], [1, 1])],
    "substr_of_one": lambda x: strings.substr(x[0, 0], [0, 1], [1, 1]),
    "join_segments": lambda x: [
        raw.UnsortedSegmentJoin(inputs=y, segment_ids=at, num_segments=9)
        for y, at in ((x, ids(x)), (x, ids(x[:, 0])))
    ],
    "format": lambda x: strings.format("{}", x),
    "padded": lambda x: raw.DecodePaddedRaw(
        input_bytes=x, fixed_length=tf.shape(x)[0], out_type=tf.int16
    ),
    "fingerprints": lambda x: [tf.fingerprint(x), raw.SdcaFprint(input=x[0])],
    "unicode": lambda x: raw.UnicodeEncode(
        input_values=(parts := raw.UnicodeDecode(input=x, input_encoding="UTF-8")).char_values,
        input_splits=parts.row_splits,
        output_encoding="UTF-8",
    ),
    "split_rows": lambda x: tf.ones(raw.StringSplitV2(input=x[0], sep=" ").shape[:1]),
    "vocabulary": vocabulary,
    "mutable": lambda x: found(raw.MutableHashTableV2(**TYPES), ids(x), 0.0),
    "old_table": lambda x: raw.LookupTableFind(
        table_handle=raw.MutableHashTable(**TYPES), keys=ids(x), default_value=0.0
    ),
    "old_handle": lambda x: raw.HashTable(**TYPES),
    "of_tensors": lambda x: found(
        raw.MutableHashTableOfTensorsV2(**TYPES, value_shape=[5]), ids(x), tf.ones(5)
    ),
    "vector_keys": lambda x: found(dense_table([2], [5]), ids(x), tf.ones(5)),
}

PARTLY = {
    "split": lambda x: [*raw.StringSplit(input=x[0], delimiter=" "), *tf.nest.flatten(split(x))],
    "ngrams": lambda x: strings.ngrams(split(x), 2),
    "raw": lambda x: [tf.io.decode_raw(y, tf.int16) for y in (x, x[1:], x[0, 0])],
    "offsets": lambda x: [*raw.UnicodeDecodeWithOffsets(input=x, input_encoding="UTF-8")],
    "export": lambda x: [
        *exported(raw.MutableHashTableV2(**TYPES)),
        *exported(raw.MutableHashTableOfTensorsV2(**TYPES, value_shape=[5])),
        *exported(dense_table([], [])),
        *exported(dense_table([2], [5])),
    ],
}


def split(x):
    parts = raw.StringSplitV2(input=x[0], sep=" ")
    return tf.RaggedTensor.from_row_splits(
        parts.values, tf.stack([0, tf.size(parts.values, out_type=tf.int64)]), validate=False
    )


@pytest.mark.parametrize("name", EXACT)
def test_operator(name):
    check(graph(EXACT[name], TEXT), SIZES)


@pytest.mark.parametrize("name", PARTLY)
def test_operator_with_sizes_from_data(name):
    built = graph(PARTLY[name], TEXT)
    check(built, SIZES, exact=False)
    assert all(y.shape is not None for y in built.infer().outputs.values())
