"""The bounds on the values of an input that indexes a table, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf

import shapewright

READS = {
    "gather": (tf.gather, (0, 7)),
    "offset": (lambda table, x: tf.nn.embedding_lookup(table, tf.reshape(x, [-1]) + 2), (-2, 5)),
    "wrapped": (lambda table, x: tf.gather(table, tf.where(x < 0, x + 8, x)), (-8, 7)),
    "coordinates": (lambda table, x: tf.gather_nd(table, x[..., None]), (0, 7)),
    "labels": (
        lambda table, x: tf.nn.sparse_softmax_cross_entropy_with_logits(x[:], tf.zeros([3, 4])),
        (0, 3),
    ),
}


@pytest.mark.parametrize("name", READS)
def test_the_bounds_are_those_of_the_runtime(name, tmp_path):
    read, (low, high) = READS[name]
    module = tf.Module()
    module.table = tf.Variable(tf.zeros([8, 2]))
    module.serve = tf.function(lambda ids: read(module.table, ids))
    function = module.serve.get_concrete_function(tf.TensorSpec([None], tf.int32, "ids"))
    tf.saved_model.save(module, str(tmp_path), signatures=function)
    values = shapewright.infer(tmp_path).to_dict()["inputs"]["ids"]["values"]
    assert values == {"min": low, "max": high}
    function(tf.constant(np.int32([low, high, 0])))
    for value in (low - 1, high + 1):
        with pytest.raises(tf.errors.InvalidArgumentError):
            function(tf.constant(np.int32([value, 0, 0])))
