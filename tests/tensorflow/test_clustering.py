"""The operators of k-means, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import gen_clustering_ops as kmeans

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

CASES = {
    "nearest": lambda x: [*kmeans.nearest_neighbors(tf.ones([5, 3]), x, 2)],
    "first_centres": lambda x: kmeans.kmeans_plus_plus_initialization(x, 2, 1, 0),
    "chain": lambda x: kmeans.kmc2_chain_initialization(x[0], 1),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    points = fed("n", "m", data=lambda shape, _: [[row] * shape[1] for row in range(shape[0])])
    check(graph(CASES[name], points), grid(n=[1, 2, 4], m=[2, 3]))
