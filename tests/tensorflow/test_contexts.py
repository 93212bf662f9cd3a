import os

import pytest
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.control_flow_pb2 import CondContextDef, WhileContextDef

import shapewright
from support.onnx_models import fed, single
from support.random_tf import dataflow, random_nest
from support.tf_graphs import graph

SEEDS = range(int(os.environ.get("SEEDS", "20")))


def recorded(meta):
    """Each context and the name of the one around it, by name."""
    kinds = {"cond_context": CondContextDef, "while_context": WhileContextDef}
    pending = [
        (kind.FromString(value), None)
        for key, kind in kinds.items()
        for value in meta.collection_def[key].bytes_list.value
    ]
    found = {}
    for context, outer in pending:
        name = context.context_name
        pending += [(getattr(n, n.WhichOneof("ctxt")), name) for n in context.nested_contexts]
        context.ClearField("nested_contexts")
        found[name] = context, outer
    return found


def rebuilt(model, tmp_path):
    shapewright.convert(model, tmp_path / "out.meta")
    return tf.MetaGraphDef.FromString((tmp_path / "out.meta").read_bytes())


def assert_alike(built, tmp_path):
    ours = recorded(rebuilt(built.model, tmp_path))
    with built.graph.as_default():
        theirs = recorded(tf.train.export_meta_graph())
    assert ours.keys() == theirs.keys()
    shared = total = 0
    for name, (context, outer) in theirs.items():
        a, b = (set(each.values_def.values) for each in (context, ours[name][0]))
        shared, total = shared + len(a & b), total + len(a | b)
        for each in (context, ours[name][0]):
            each.ClearField("values_def")
            if isinstance(each, WhileContextDef):  # no graph shows it
                each.ClearField("maximum_iterations_name")
        assert ours[name] == (context, outer)
    assert shared >= 0.9 * total


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nests_get_the_contexts_that_tensorflow_recorded(seed, tmp_path):
    with dataflow():
        assert_alike(random_nest(seed), tmp_path)


def test_external_values_name_the_switch_that_brings_them_in():
    with dataflow():
        built = graph(lambda x, c: tf.cond(c, lambda: -x, lambda: x), fed(2), fed(dtype="bool"))
    then, _ = shapewright.contexts(built.model)
    assert dict(then.cond_ctxt.values_def.external_values) == {
        "cond/pred_id:0": "cond/pred_id:0",
        "x0:0": "cond/Neg/Switch:1",
    }


def test_an_exit_behind_a_copy_belongs_to_its_loop():
    def write(x):
        y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * y), [0, x])[1]
        return tf.gradients(y, x, gate_gradients=True)

    with dataflow():
        built = graph(write, fed("n"))
    _, gradient = shapewright.contexts(built.model)
    exits = {n.name + ":0" for n in built.model.node if n.op == "Exit" and "_grad" in n.name}
    assert exits
    assert exits < set(gradient.while_ctxt.loop_exit_names)
    assert built.shapes() == ["float32[n]"]


@pytest.mark.parametrize("seed", range(4))
def test_tensorflow_imports_the_contexts_of_a_pruned_graph(seed, tmp_path):
    with dataflow():
        pruned = tf.graph_util.extract_sub_graph(random_nest(seed).model, ["y"])
    with tf.Graph().as_default() as imported:
        tf.train.import_meta_graph(rebuilt(pruned, tmp_path))
    assert imported.get_collection("cond_context") + imported.get_collection("while_context")


def test_an_onnx_model_is_refused():
    with pytest.raises(shapewright.ReadError, match="needs a TensorFlow graph"):
        shapewright.contexts(single("Relu", fed(1)).model)
