"""The shapes that TensorFlow gives on importing a graph. Usage: tf_inference.py MODEL"""

import json
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel


def graph_in(path: Path) -> tf.compat.v1.GraphDef:
    data = path.read_bytes()
    if path.name == "saved_model.pb":
        return SavedModel.FromString(data).meta_graphs[0].graph_def
    if path.suffix == ".meta":
        return tf.compat.v1.MetaGraphDef.FromString(data).graph_def
    return tf.compat.v1.GraphDef.FromString(data)


with tf.Graph().as_default() as graph:
    tf.graph_util.import_graph_def(graph_in(Path(sys.argv[1])), name="")
tensors = {
    tensor.name: None if tensor.shape.rank is None else tensor.shape.as_list()
    for operation in graph.get_operations()
    for tensor in operation.outputs
}
print(json.dumps({"tensors": tensors}))
