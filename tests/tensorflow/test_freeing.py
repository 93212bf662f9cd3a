"""`--like` and `--assume` on what only TensorFlow's graphs have."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from shapewright import set_shapes
from support.tf_edits import compute, ops_in, rewritten


def frozen(source, *dims):
    traced = tf2.function(source, autograph=False).get_concrete_function(
        tf2.TensorSpec(dims, name="x")
    )
    return convert_variables_to_constants_v2(traced).graph.as_graph_def()


def noise(*dims):
    return np.random.default_rng(0).normal(size=dims).astype("float32")


def recurrent(x):
    """The length is a tensor that the loop passes on, as in Keras's layers."""
    steps = tf.constant(x.shape[0])

    def step(at, state, rows):
        state = tf.tanh(state + x[at])
        return at + 1, state, rows.write(at, state)

    start = 0, tf.zeros([3]), tf.TensorArray("float32", steps, element_shape=[3])
    return tf2.while_loop(lambda at, *_: at < steps, step, start, maximum_iterations=steps)[
        2
    ].stack()


@pytest.mark.parametrize("seed", range(3))
def test_a_lowered_loop_is_paired_in_whatever_order_its_nodes_are(seed):
    model, other, x = frozen(recurrent, 10, 3), frozen(recurrent, 17, 3), noise(7, 3)
    assert "Merge" in ops_in(model)
    nodes = [other.node[at] for at in np.random.default_rng(seed).permutation(len(other.node))]
    other = tf.GraphDef(node=nodes, versions=other.versions, library=other.library)
    result = rewritten(set_shapes, model, inputs={"x": ["n", 3]}, like=other)
    wanted = compute(frozen(recurrent, 7, 3), {"x:0": x}, "Identity:0")
    np.testing.assert_allclose(compute(result, {"x:0": x}, "Identity:0"), wanted)


def test_a_dilated_window_that_stays_keeps_its_positions():
    def source(x):
        y = tf.image.extract_patches(x, [1, 1, 2, 1], [1] * 4, [1, 1, 3, 1], "VALID")
        return tf.reshape(y, [1, 2 * y.shape[2]])

    model, other, x = frozen(source, 1, 1, 16, 1), frozen(source, 1, 1, 25, 1), noise(1, 1, 11, 1)
    wanted = compute(frozen(source, *x.shape), {"x:0": x}, "Identity:0")
    for evidence in ({"like": other}, {"assume": True}):
        result = rewritten(set_shapes, model, inputs={"x": [1, 1, "n", 1]}, **evidence)
        np.testing.assert_array_equal(compute(result, {"x:0": x}, "Identity:0"), wanted)


@pytest.mark.parametrize(("traced", "length", "hop"), [(96, 12, 5), (96, 18, 4), (4000, 10, 4)])
def test_the_frames_of_a_signal_follow_its_length(traced, length, hop):
    def source(x):
        return tf.signal.frame(x, length, hop)

    model, other = frozen(source, 1, traced), frozen(source, 1, 2 * traced + 6)
    for evidence in ({"like": other}, {"assume": True}):
        result = rewritten(set_shapes, model, inputs={"x": [1, "n"]}, **evidence)
        for x in (noise(1, 37), noise(1, 3 * traced)):
            wanted = compute(frozen(source, *x.shape), {"x:0": x}, "Identity:0")
            np.testing.assert_array_equal(compute(result, {"x:0": x}, "Identity:0"), wanted)


def with_variants(folder, length):
    """As Keras 2 saves a recurrent layer: the runtime picks among functions of one interface."""

    def flat(x):
        return tf.reshape(x, [1, 3 * length]), tf.constant(1.0)

    def variant(device):
        attributes = {"api_implements": "flat_1", "api_preferred_device": device}
        return tf2.function(flat, autograph=False, experimental_attributes=attributes)

    on_cpu, module = variant("CPU"), tf2.Module()
    module.serve = tf2.function(
        lambda x: {"y": on_cpu(x)[0]}, [tf2.TensorSpec([1, length, 3], name="x")], autograph=False
    )
    module.other = tf2.function(module.serve.python_function, module.serve.input_signature)
    tf2.saved_model.save(module, folder, {"serving_default": module.serve, "other": module.other})
    return folder


def test_an_edited_function_is_not_swapped_for_its_original(tmp_path):
    edit = set_shapes(with_variants(tmp_path / "in", 4), tmp_path / "out", batch=True)
    assert any("no longer swapped" in line for line in edit.changes)
    signatures = tf2.saved_model.load(tmp_path / "out").signatures
    for key, x in (("serving_default", noise(5, 4, 3)), ("other", noise(1, 4, 3))):
        np.testing.assert_array_equal(signatures[key](x=tf.constant(x))["y"], x.reshape(-1, 12))


def test_a_result_that_nothing_reads_is_not_paired(tmp_path):
    model, other = with_variants(tmp_path / "in", 4), with_variants(tmp_path / "other", 7)
    edit = set_shapes(model, inputs={"x": [1, "n", 3]}, like=other)
    assert str(edit.outputs["y"]) == "float32[1, 3*n]"


def layer_norm(x):
    """As Keras 2 writes it: each row is a channel of a batch norm in training."""
    rows = int(np.prod(x.shape[:-1]))
    y, _, _ = tf.nn.fused_batch_norm(
        tf.reshape(x, [1, rows, x.shape[-1], 1]),
        tf.ones([rows]),
        tf.zeros([rows]),
        data_format="NCHW",
    )
    return tf.reshape(y, x.shape) * noise(x.shape[-1])


@pytest.mark.parametrize(
    ("traced", "options", "dims"),
    [
        ((1, 10, 6), {"batch": True}, (3, 10, 6)),
        ((4, 10, 6), {"batch": True}, (3, 10, 6)),
        ((1, 1500, 6), {"batch": True}, (2, 1500, 6)),
        ((1, 10, 6), {"inputs": {"x": ["batch", "n", 6]}, "assume": True}, (2, 7, 6)),
        ((1, 1500, 6), {"inputs": {"x": ["batch", "n", 6]}, "assume": True}, (2, 7, 6)),
    ],
)
def test_a_layer_norm_by_a_fused_batch_norm_is_freed(traced, options, dims):
    result, x = rewritten(set_shapes, frozen(layer_norm, *traced), **options), noise(*dims)
    wanted = compute(frozen(layer_norm, *dims), {"x:0": x}, "Identity:0")
    np.testing.assert_allclose(compute(result, {"x:0": x}, "Identity:0"), wanted, atol=1e-5)
