"""Operators that move blocks of space, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
MARGINS = [[1, 0], [1, 1]]

CASES = {
    "to_batch": lambda x: tf.space_to_batch_nd(x, [2, 3], MARGINS),
    "from_batch": lambda x: tf.batch_to_space_nd(x, [2], [[1, 2]]),
    "image_to_batch": lambda x: raw.SpaceToBatch(input=x, paddings=MARGINS, block_size=2),
    "batch_to_image": lambda x: raw.BatchToSpace(input=x, crops=MARGINS, block_size=2),
    "to_space": lambda x: tf.depth_to_space(x, 2),
    "to_depth": lambda x: tf.space_to_depth(x, 2),
    "dilated": lambda x: tf.space_to_batch_nd(
        x, [3], tf.required_space_to_batch_paddings(tf.shape(x)[1:2], [3])[0]
    ),
}


@pytest.mark.parametrize("dropped", [0, 1])
@pytest.mark.parametrize("name", CASES)
def test_operator(name, dropped):
    built = graph(lambda x: CASES[name](x[dropped:, dropped:]), fed("n", "h", 4, "c"))
    check(built, grid(n=[1, 2, 4], h=[1, 2, 3, 4], c=[3, 4]))
