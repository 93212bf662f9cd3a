"""Graphs that TensorFlow refuses to load."""

from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

import shapewright
from support.onnx_models import fed, grid
from support.random_tf import dataflow
from support.tf_graphs import check, graph, session, veiled

INT64, BOOL = tf.int64.as_datatype_enum, tf.bool.as_datatype_enum


def model():
    def write(x):
        padded = tf.pad(
            x, tf.constant([[0, 0], [1, 1], [0, 0], [0, 0]], name="margins"), name="pad"
        )
        pooled = tf.nn.max_pool2d(padded, 2, 2, "SAME", name="pool")
        tf.negative(x, name="unused")
        flat = tf.reshape(pooled, tf.constant([-1], name="target"), name="flat")
        return tf.add(flat, tf.constant(1.0, name="one"), name="y")

    return graph(write, fed(1, "n", 4, 2)).model


def hold(node, value):
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    node.attr["dtype"].type = node.attr["value"].tensor.dtype


DEFECTS = {
    "dtype": ("one", lambda n: hold(n, 1), "y", "needs float32 as its input 1, not int32"),
    "index dtype": ("flat", lambda n: setattr(n.attr["Tshape"], "type", INT64), "flat", "int64"),
    "rank": ("target", lambda n: hold(n, [[-1]]), "flat", "a vector for its input shape"),
    "flat pads": ("margins", lambda n: hold(n, [0] * 8), "pad", "a matrix for its input paddings"),
    "inputs": ("y", lambda n: n.input.append("one"), "y", "too many inputs"),
    "attribute": ("pool", lambda n: n.attr.pop("T") and n.attr.pop("padding"), "pool", "padding"),
    "choice": ("pool", lambda n: setattr(n.attr["padding"], "s", b"FULL"), "pool", "not 'FULL'"),
    "allowed": ("unused", lambda n: setattr(n.attr["T"], "type", BOOL), "unused", "not 'bool'"),
    "removed": ("unused", lambda n: setattr(n, "op", "BatchMatrixDiag"), "unused", "was removed"),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_what_does_not_load_fails(defect):
    name, spoil, culprit, message = DEFECTS[defect]
    broken = model()
    spoil(next(node for node in broken.node if node.name == name))
    with tf.Graph().as_default(), pytest.raises((ValueError, tf.errors.OpError)):
        tf.import_graph_def(broken)
    verdict = shapewright.check(broken, inputs={"x0": [1, 4, 4, 2]})
    assert (verdict.status, verdict.failure.node) == ("fails", culprit)
    assert message in verdict.failure.message


def test_a_bad_node_that_is_cut_off_does_no_harm():
    broken = model()
    next(node for node in broken.node if node.name == "unused").attr["T"].type = BOOL
    assert shapewright.check(broken, inputs={"x0": [1, 4, 4, 2]}, outputs="y").status == "runs"


def test_a_function_is_held_to_the_definitions_too():
    halve = tf2.function(lambda x: tf.multiply(x, 0.5, name="half"), autograph=False)
    broken = graph(halve, fed("n")).model
    (function,) = broken.library.function
    hold(next(node for node in function.node_def if node.op == "Const"), 2)
    failure = shapewright.check(broken, inputs={"x0": [3]}).failure
    assert (failure.node, failure.op) == ("PartitionedCall/half", "Mul")


@pytest.mark.parametrize(
    "write",
    [
        lambda x: tf.range(veiled(tf.shape(x)[:1])),
        lambda x: tf.fill(veiled(tf.size(x)), veiled([1.0])),
        lambda x: tf.reshape(x, veiled(-1)),
        lambda x: tf.concat([x, x], veiled([0])),
        lambda x: tf.reduce_sum(x, veiled([[1]])),
    ],
)
def test_a_rank_that_only_an_import_would_refuse_runs_where_it_is_hidden(write):
    check(graph(write, fed("n", 2)), grid(n=[1, 3]))


@pytest.mark.parametrize(("version", "status"), [(20, "runs"), (21, "fails")])
def test_old_graphs_may_list_axes_in_a_matrix(version, status):
    old = graph(lambda x: tf.reduce_sum(x, tf.constant([1], name="axes")), fed("n", 2)).model
    hold(next(node for node in old.node if node.name == "axes"), [[1]])
    old.versions.producer = version
    with (
        tf.Graph().as_default(),
        pytest.raises(ValueError, match="rank") if status == "fails" else nullcontext(),
    ):
        tf.import_graph_def(old)
    assert shapewright.check(old, inputs={"x0": [3, 2]}).status == status


SIDES = {
    "AddV2": lambda x: x + tf.constant([1.0, 2.0, 3.0]),
    "MatMul": lambda x: tf.nn.relu(x) @ tf.constant([[1.0]] * 3),
    "Reshape": lambda x: tf.reshape(x, [8]),
    "Squeeze": lambda x: tf.squeeze(x, [1]),
}


@pytest.mark.parametrize("flow", [nullcontext, dataflow])
@pytest.mark.parametrize("op", SIDES)
def test_a_size_fixed_by_hand_breaks_a_side_that_is_not_taken(op, flow):
    with flow(), tf.Graph().as_default() as built:
        x, flag = tf.placeholder("float32", [2, None], "x"), tf.placeholder("bool", [], "flag")
        tf.identity(tf.cond(flag, lambda: SIDES[op](x), lambda: -x), "y")
    proto = built.as_graph_def()
    assert shapewright.check(proto, inputs={"x": [2, 5]}, values={"flag": 0}).status == "runs"
    proto.node[0].attr["shape"].shape.dim[1].size = 5
    verdict = shapewright.check(proto, values={"flag": 0})
    refusal = pytest.raises(ValueError, match=op) if flow is dataflow else nullcontext()
    with tf.Graph().as_default(), refusal:
        tf.import_graph_def(proto)
    assert (verdict.failure and verdict.failure.op) == (op if flow is dataflow else None)


WINDOWS = {
    "AvgPool": lambda x: tf.nn.avg_pool2d(x, 3, 1, "VALID"),
    "Conv2D": lambda x: tf.nn.conv2d(x, tf.constant(1.0, shape=[3, 3, 1, 1]), 2, "VALID"),
    "Conv3D": lambda x: tf.nn.conv3d(
        tf.expand_dims(x, 1), tf.constant(1.0, shape=[1, 3, 3, 1, 1]), [1] * 5, "VALID"
    ),
    "DepthwiseConv2dNative": lambda x: tf.nn.depthwise_conv2d(
        x, tf.constant(1.0, shape=[3, 3, 1, 1]), [1] * 4, "VALID"
    ),
    "MaxPool": lambda x: tf.nn.max_pool2d(x, 3, 2, "VALID"),
}


@pytest.mark.parametrize("is_sidelined", [False, True])
@pytest.mark.parametrize("op", WINDOWS)
def test_a_size_fixed_by_hand_below_a_window_is_not_imported(op, is_sidelined):
    with dataflow(), tf.Graph().as_default() as built:
        x = tf.placeholder("float32", [1, None, 5, 1], "x")
        flag, window = tf.placeholder("bool", [], "flag"), lambda: WINDOWS[op](x)
        tf.identity(tf.cond(flag, window, lambda: -x) if is_sidelined else window(), "y")
    proto, given = built.as_graph_def(), {"values": {"flag": 0}} if is_sidelined else {}
    assert shapewright.check(proto, inputs={"x": [1, 2, 5, 1]}, **given).status == "runs"
    proto.node[0].attr["shape"].shape.dim[1].size = 2
    with tf.Graph().as_default(), pytest.raises(ValueError, match="Negative dimension"):
        tf.import_graph_def(proto)
    failure = shapewright.check(proto, **given).failure
    assert failure.op == op
    assert failure.message.endswith("so the model does not load")


@pytest.mark.parametrize(
    ("op", "dtype", "runs"),
    [
        ("BatchMatMulV2", "uint8", False),
        ("BatchMatMulV2", "int32", True),
        ("Round", "int8", False),
        ("Round", "float16", True),
    ],
)
def test_a_type_without_a_kernel_is_not_proven(op, dtype, runs):
    with tf.Graph().as_default() as built, tf.Session() as session:
        x = tf.placeholder(dtype, [1, 1], "x")
        y = tf.raw_ops.Round(x=x) if op == "Round" else tf.raw_ops.BatchMatMulV2(x=x, y=x)
        with nullcontext() if runs else pytest.raises(tf.errors.OpError, match="OpKernel"):
            session.run(y, {x: [[1]]})
    assert shapewright.check(built.as_graph_def()).status == ("runs" if runs else "not proven")


@pytest.mark.parametrize(
    ("write", "runs"),
    [
        (lambda x: tf.nn.conv2d(x, tf.ones([1, 1, 4, 4]), 1, "SAME", data_format="NCHW"), False),
        (lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME", "NCHW"), False),
        (lambda x: tf.nn.depth_to_space(x, 2, data_format="NCHW"), False),
        (lambda x: tf.nn.bias_add(x, tf.ones([4]), "NCHW"), True),
    ],
)
def test_channels_first_is_not_proven_where_the_cpu_refuses_it(write, runs):
    with tf.Graph().as_default() as built, tf.Session() as session:
        y = write(tf.placeholder_with_default(tf.ones([1, 4, 2, 2]), [1, 4, 2, 2]))
        with nullcontext() if runs else pytest.raises(tf.errors.OpError, match="NHWC"):
            session.run(y)
    assert shapewright.check(built.as_graph_def()).status == ("runs" if runs else "not proven")


def _dilated(x):
    return tf.nn.dilation2d(x, tf.constant(1.0, shape=[3, 3, 1]), [1] * 4, [1] * 4, "VALID")


def _transposed(x):
    kernel = tf.constant(1.0, shape=[1, 1, 1, 1])
    return tf.nn.conv2d_transpose(x[:, :0], kernel, [1, 0, 5, 1], 1, "VALID")


OVERHANGS = {
    "dilation": (5, _dilated),
    "patches": (5, lambda x: tf.extract_image_patches(x, [1, 3, 3, 1], [1] * 4, [1] * 4, "VALID")),
    "volume patches": (
        5,
        lambda x: tf.extract_volume_patches(x[:, None], [1, 1, 3, 3, 1], [1] * 5, "VALID"),
    ),
    "gradient": (5, _transposed),
    "pool whose height the import has lost": (
        None,
        lambda x: tf.nn.max_pool2d(_dilated(x), 1, 1, "VALID"),
    ),
}


@pytest.mark.parametrize("case", OVERHANGS)
def test_a_window_that_the_import_lets_overhang_runs(case):
    width, window = OVERHANGS[case]
    with tf.Graph().as_default() as built:
        tf.identity(window(tf.placeholder("float32", [1, 2, width, 1], "x")), "y")
    with session(built) as runner:
        y = runner.run("y:0", {"x:0": np.ones([1, 2, 5, 1])})
    verdict = shapewright.check(built.as_graph_def(), inputs={"x": [1, 2, 5, 1]})
    assert (verdict.status, verdict.outputs["y:0"].shape, y.size) == ("runs", y.shape, 0)


def _conv(op, rank):
    gaps = {"strides": [1] * rank, "padding": "VALID", "dilations": [1, *[2] * (rank - 2), 1]}
    x, w = tf.ones([1, *[9] * (rank - 2), 1]), tf.ones([*[3] * (rank - 2), 1, 1])
    return getattr(tf.raw_ops, op)(input=x, filter=w, **gaps)


def _dilated_transpose():
    y, w = tf.ones([1, 5, 5, 1]), tf.ones([3, 3, 1, 1])
    return tf.nn.conv2d_transpose(y, w, [1, 9, 9, 1], 1, "VALID", dilations=2)


def _cudnn():
    x = tf.ones([1, 1, 1])
    return tf.raw_ops.CudnnRNN(input=x, input_h=x, input_c=x, params=tf.ones([16]))[0]


@pytest.mark.parametrize(
    ("write", "runs"),
    [
        (lambda: _conv("Conv2D", 4), True),
        (lambda: _conv("Conv", 4), True),
        (lambda: _conv("Conv", 5), False),
        (lambda: _conv("Conv3D", 5), False),
        (lambda: _conv("DepthwiseConv2dNative", 4), False),
        (_dilated_transpose, False),
        (_cudnn, False),
        (lambda: tf.raw_ops.AccumulateNV2(inputs=[tf.ones([2])] * 2, shape=[2]), True),
    ],
)
def test_an_operator_or_a_dilation_without_a_kernel_is_not_proven(write, runs):
    built = graph(write)
    with (
        session(built.graph) as runner,
        nullcontext() if runs else pytest.raises(tf.errors.OpError),
    ):
        runner.run(built.outputs)
    verdict = shapewright.check(built.model, outputs=built.outputs)
    assert verdict.status == ("runs" if runs else "not proven")
