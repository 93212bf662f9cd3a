"""`set` on Flex operators. LiteRT lacks their delegate, so TensorFlow runs the nodes they hold."""

import numpy as np
import tensorflow.compat.v1 as tf
from flatbuffers import flexbuffers

import shapewright
from support.tflite_models import floats, ints, main_graph, unpacked, weights

FLOAT = tf.AttrValue(type=tf.float32.as_datatype_enum)
INDEX = tf.AttrValue(type=tf.int32.as_datatype_enum)


def flex(graph, op, *inputs, **attributes):
    options = flexbuffers.Builder()
    with options.Vector():
        options.String(op)
        options.String(tf.NodeDef(op=op, attr=attributes).SerializeToString().decode())
    return graph.add(f"Flex{op}", *inputs, custom=options.Finish())


def in_tensorflow(content, x):
    """For a model of Flex operators, int32 constants and one input."""
    model, graph = unpacked(content), tf.GraphDef()
    own = model.subgraphs[0]
    with tf.Graph().as_default() as constants:
        tf.constant(x, name=f"t{own.inputs[0]}")
        for index, tensor in enumerate(own.tensors):
            if (data := model.buffers[tensor.buffer].data) is not None:
                tf.constant(data.view("int32").reshape(tensor.shape), name=f"t{index}")
    graph.CopyFrom(constants.as_graph_def())
    for operator in own.operators:
        op, serialized = flexbuffers.GetRoot(operator.customOptions.tobytes()).AsVector
        assert model.operatorCodes[operator.opcodeIndex].customCode == b"Flex" + op.AsStringBytes
        node = tf.NodeDef.FromString(bytes(serialized.AsStringBytes))
        node.name, node.input[:] = f"t{operator.outputs[0]}", [f"t{n}" for n in operator.inputs]
        graph.node.append(node)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph, name="")
        return session.run(f"t{own.outputs[0]}:0")


def test_operands_and_attributes_follow_the_batch(edit):
    graph = main_graph()
    y = flex(graph, "Reshape", floats(1, 4, 6), ints(1, 1, 24), T=FLOAT, Tshape=INDEX)
    y = flex(graph, "Squeeze", y, T=FLOAT)
    y = flex(graph, "ExpandDims", y, np.int32(0), T=FLOAT, Tdim=INDEX)
    result = edit(graph.gives(y), batch=True)
    assert str(*shapewright.infer(result).outputs.values()) == "float32[batch, 24]"
    for x in (weights(1, 4, 6), weights(3, 4, 6)):
        np.testing.assert_array_equal(in_tensorflow(result, x), x.reshape(-1, 24))
