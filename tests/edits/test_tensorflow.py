import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

import shapewright
from shapewright import convert, set_shapes
from support.onnx_models import fed
from support.random_tf import dataflow
from support.tf_edits import DATAFLOW, compute, ops_in, rewritten
from support.tf_graphs import graph

X = np.arange(6, dtype="float32").reshape(2, 3)
FEEDS = {"x0:0": X, "x1:0": False}
MATRIX_AND_FLAG = fed("n", 3), fed(dtype="bool")


def old_graph(write, *inputs):
    with dataflow():
        return graph(lambda *xs: tf.identity(write(*xs), "y"), *inputs or MATRIX_AND_FLAG).model


def names(model):
    return {node.name for node in model.node}


def dropout(x, flag):
    rate = tf.placeholder("float32", [], "rate")
    return tf.cond(flag, lambda: tf.nn.dropout(x, rate=rate), lambda: x * 2)


def test_pinning_leaves_no_trace_of_the_flag_or_its_branch():
    result = rewritten(set_shapes, old_graph(dropout), values={"x1": False}, run=True)
    assert ops_in(result) == {"Placeholder", "Const", "Identity", "Mul"}
    assert "cond/Merge" in names(result)
    assert not {"x1", "rate", "cond/switch_f"} & names(result)


def test_a_gradient_survives_unless_outputs_are_chosen():
    def write(x, flag):
        y = tf.cond(flag, lambda: x * x, lambda: x * x * x)
        tf.identity(tf.gradients(y, x)[0], "gradients/result")
        return y

    model = old_graph(write)
    for edit, options in ((set_shapes, {"values": {"x1": False}}), (convert, {"functional": True})):
        result = rewritten(edit, model, **options)
        assert not DATAFLOW & ops_in(result)
        np.testing.assert_allclose(compute(result, FEEDS, "gradients/result:0"), 3 * X * X)
        assert "gradients/result" not in names(rewritten(edit, model, outputs="y", **options))


def test_a_default_is_folded_only_when_it_is_pinned():
    model = old_graph(
        lambda x: dropout(x, tf.placeholder_with_default(False, [], "flag")), fed("n", 3)
    )
    assert "Switch" in ops_in(rewritten(set_shapes, model, inputs={"x0": [2, 3]}))
    assert not {"flag", "flag/input"} & names(rewritten(set_shapes, model, values={"flag": False}))


def test_a_function_is_folded_for_each_call_alone():
    @tf2.function(input_signature=[tf.TensorSpec(None), tf.TensorSpec([], "bool")], autograph=False)
    def either(x, flag):
        return tf.cond(flag, lambda: x + 1, lambda: -x)

    model = graph(
        lambda x, a, b: tf.add(either(x, a), either(x, b) * 10, "y"),
        *MATRIX_AND_FLAG,
        fed(dtype="bool"),
    ).model
    result = rewritten(set_shapes, model, values={"x1": True}, run=True)
    np.testing.assert_allclose(compute(result, {**FEEDS, "x2:0": False}, "y:0"), 1 - 9 * X)
    result = rewritten(set_shapes, result, values={"x2": True})
    assert not {"If", "StatelessIf"} & ops_in(result)
    assert "Neg" not in ops_in(result)


def test_a_branch_that_fixed_sizes_would_break_is_folded():
    model = old_graph(
        lambda x: tf.cond(tf.equal(tf.shape(x)[0], 1), lambda: tf.squeeze(x, 0), lambda: x[0]),
        fed("n", 3),
    )
    np.testing.assert_allclose(
        compute(rewritten(set_shapes, model, inputs={"x0": [2, 3]}), FEEDS, "y:0"), X[0]
    )


def test_output_shapes_follow_and_unknown_fields_stay():
    built = graph(lambda x: tf.nn.relu(tf.concat([x, x], 1), "y"), fed(1, 3))
    model = built.graph.as_graph_def(add_shapes=True)
    model.node[-1].MergeFromString(unknown := b"\xc2\xa9\x07\x04kept")
    for size in (None, 2):
        result = rewritten(set_shapes, model, inputs={"x0": [size, 3]}, run=True)
        assert [d.size for d in result.node[-1].attr["_output_shapes"].list.shape[0].dim] == [
            size or -1,
            6,
        ]
        assert unknown in result.SerializeToString()
        assert compute(result, FEEDS, "y:0").shape == (2, 6)


def test_a_size_under_a_minus_1_is_freed():
    model = graph(lambda x: tf.reshape(tf.reshape(x, [-1, 3]), [-1, 4, 3]), fed(1, 4, 3)).model
    assert [str(y) for y in set_shapes(model, batch=True, run=True).outputs.values()] == [
        "float32[batch, 4, 3]"
    ]


def test_cutting():
    model = graph(
        lambda x: tf.exp(tf.negative(tf.split(tf.abs(x), 3, 1)[1], "minus")), fed("n", 3)
    ).model
    result = rewritten(set_shapes, model, starts="split:1", outputs="minus")
    assert names(result) == {"split_1", "minus"}
    assert str(shapewright.infer(result).outputs["minus:0"]) == "float32[x0_0, 1]"
    with pytest.raises(shapewright.ModelError, match="inside a branch"):
        set_shapes(old_graph(dropout), outputs="cond/mul")


def test_effects_inside_a_branch_and_a_loop_still_happen():
    def write(x, flag):
        count = tf.get_variable("count", initializer=0.0, use_resource=True)

        def counted(y):
            with tf.control_dependencies([count.assign_add(1.0)]):
                return tf.identity(y)

        def body(i, y):
            return i + 1, tf.cond(flag, lambda: y, lambda: counted(y))

        with tf.control_dependencies(
            tf.while_loop(lambda i, _: i < 3, body, [0, x], parallel_iterations=1)
        ):
            return count.read_value()

    result = rewritten(convert, old_graph(write), functional=True)
    assert [
        compute(result, {**FEEDS, "x1:0": flag}, "y:0", "count/Assign") for flag in (True, False)
    ] == [0, 3]


def test_what_has_no_functional_form_is_refused():
    def by_reference(x, flag):
        total = tf.get_variable("total", initializer=0.0, use_resource=False)
        return tf.cond(flag, lambda: tf.assign_add(total, 1.0, name="more"), lambda: x[0, 0])

    def unstructured(x, flag):
        return tf.raw_ops.Merge(
            inputs=[tf.raw_ops.Switch(data=x, pred=flag)[1], -x], name="either"
        )[0]

    for write, name in ((by_reference, "cond/more"), (unstructured, "either")):
        with pytest.raises(shapewright.ModelError, match=f"the nodes {name} "):
            rewritten(convert, old_graph(write), functional=True)


def test_a_meta_graph_keeps_its_collections_in_step(tmp_path):
    with dataflow(), tf.Graph().as_default():
        x, flag = tf.placeholder("float32", [None, 3], "x"), tf.placeholder("bool", [], "flag")
        w = tf.get_variable("w", initializer=2.0, use_resource=False)
        looped = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * w), [0, x])[1]
        tf.add_to_collection("ends", tf.identity(dropout(looped, flag), "y"))
        tf.add_to_collection("flags", flag)
        meta = tf.train.Saver().export_meta_graph()
    set_shapes(meta, tmp_path / "out.meta", values={"flag": False}, inputs={"x": [2, 3]}, run=True)
    convert(tmp_path / "out.meta", tmp_path / "raised.meta", functional=True, run=True)
    for name, contexts in (("out.meta", 1), ("raised.meta", 0)):
        with tf.Graph().as_default(), tf.Session() as session:
            tf.train.import_meta_graph(tmp_path / name)
            assert (
                len(tf.get_collection("while_context") + tf.get_collection("cond_context"))
                == contexts
            )
            session.run(tf.global_variables_initializer())
            np.testing.assert_allclose(session.run(tf.get_collection("ends")[0], {"x:0": X}), 8 * X)


class Scaler(tf2.Module):
    def __init__(self, asset):
        self.weight, self.text = tf2.Variable(3.0), tf2.saved_model.Asset(str(asset))

    def scale(self, x, training):
        y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * self.weight), [0, x])[1]
        y = tf.cond(training, lambda: y * 0, lambda: y)
        return {"y": y, "text": tf.io.read_file(self.text)}


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (None, {"inputs": {"x": [2, 3]}}),
        (1, {"batch": True}),
        (None, {"values": {"training": False}}),
    ],
)
def test_a_saved_model_loads_and_runs(rows, options, tmp_path):
    (tmp_path / "asset.txt").write_text("words")
    module, specs = (
        Scaler(tmp_path / "asset.txt"),
        [tf.TensorSpec([rows, 3]), tf.TensorSpec([], "bool")],
    )
    module.serve = tf2.function(module.scale, input_signature=specs, autograph=False)
    tf2.saved_model.save(module, tmp_path / "in", signatures=module.serve)
    edit = set_shapes(tmp_path / "in", tmp_path / "out", run=True, **options)
    loaded = tf2.saved_model.load(tmp_path / "out")
    signature = loaded.signatures["serving_default"]
    found = signature(
        **{name: tf.constant({"x": X, "training": False}[name]) for name in edit.inputs}
    )
    assert (found["y"].numpy().tolist(), found["text"].numpy()) == ((9 * X).tolist(), b"words")
    wanted = [2 if "inputs" in options else None, 3]
    assert signature.structured_input_signature[1]["x"].shape.as_list() == wanted
    assert signature.structured_outputs["y"].shape.as_list() == wanted
    assert hasattr(loaded, "serve") == ("values" not in options)


def test_branches_on_one_flag_are_each_counted():
    def write(x, flag):
        for _ in range(3):
            x = tf.cond(flag, lambda x=x: x + 1, lambda x=x: x * 2)
        return x

    edit = set_shapes(old_graph(write), values={"x1": False})
    assert "Folded 3 branches whose side is known" in edit.changes
