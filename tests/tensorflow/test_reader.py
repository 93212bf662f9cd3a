import subprocess
import sys

import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2
from google.protobuf import text_format

import shapewright
from support.onnx_models import fed
from support.tf_graphs import graph


def parse(text):
    return text_format.Parse(text, tf.GraphDef())


def placeholder(shape):
    return f"""node {{ name: "x" op: "Placeholder"
        attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
        attr {{ key: "shape" value {{ shape {{ {shape} }} }} }} }}
        node {{ name: "y" op: "Neg" input: "x" attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module = tf2.Module()
    module.kernel = tf2.Variable(tf2.ones([4, 3]))
    spec = [tf2.TensorSpec([None, 4], name="rows")]
    score = tf2.function(lambda rows: {"scores": rows @ module.kernel}, input_signature=spec)
    double = tf2.function(lambda rows: {"both": tf2.concat([rows, rows], 0)}, input_signature=spec)
    folder = tmp_path_factory.mktemp("saved")
    tf2.saved_model.save(module, str(folder), {"serving_default": score, "double": double})
    return folder


def test_a_saved_model_uses_the_keys_of_its_signature(saved):
    result = shapewright.infer(saved)
    assert repr(result) == "<Shapes rows: float32[rows_0, 4] -> scores: float32[rows_0, 3]>"
    assert result.summary.details["signatures"] == ["double", "serving_default"]
    other = shapewright.infer(saved / "saved_model.pb", signature="double", tags="serve")
    assert str(other.outputs["both"]) == "float32[2*rows_0, 4]"


@pytest.mark.parametrize(
    ("choice", "message"),
    [({"signature": "x"}, "are: double, serving_default"), ({"tags": "gpu"}, "are: serve")],
)
def test_a_wrong_choice_lists_the_right_ones(saved, choice, message):
    with pytest.raises(shapewright.ReadError, match=message):
        shapewright.infer(saved, **choice)


@pytest.mark.parametrize(
    ("shape", "producer", "expected"),
    [
        ('dim { size: -1 } dim { size: -1 name: "time" }', 27, "float32[x_0, time]"),
        ("", 27, "float32[]"),
        ("", 21, "float32[...]"),
        ("unknown_rank: true", 27, "float32[...]"),
    ],
)
def test_placeholders_give_the_inputs(shape, producer, expected):
    model = parse(placeholder(shape) + f"versions {{ producer: {producer} }}")
    assert str(shapewright.infer(model).outputs["y:0"]) == expected


@pytest.mark.parametrize("name", ["x", "x:0"])
def test_an_input_without_a_rank_can_be_given_one(name):
    result = shapewright.infer(parse(placeholder("unknown_rank: true")), inputs={name: ["b", 3]})
    assert str(result.outputs["y:0"]) == "float32[b, 3]"


def test_stripped_attributes_take_their_defaults():
    built = graph(lambda x: tf.matmul(x, tf.ones([2, 5])), fed("n", 2))
    with built.graph.as_default():
        stripped = tf.train.export_meta_graph(strip_default_attrs=True)
    assert "transpose_a" not in stripped.graph_def.node[-1].attr
    assert str(shapewright.infer(stripped).outputs["MatMul:0"]) == "float32[x0_0, 5]"


def test_what_trains_saves_and_logs_is_no_output():
    def write(x):
        y = tf.identity(x * tf.Variable(1.0), name="y")
        tf.train.AdamOptimizer().minimize(y)
        tf.summary.histogram("y", y)
        tf.train.Saver()
        return y

    assert list(shapewright.infer(graph(write, fed("n")).model).outputs) == ["y:0"]


def test_false_output_shapes_are_not_believed():
    model = parse(placeholder("dim { size: -1 }"))
    model.node[1].attr["_output_shapes"].list.shape.add().dim.add(size=7)
    assert str(shapewright.infer(model).outputs["y:0"]) == "float32[x_0]"


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ('node { name: "z" op: "Neg" input: "w" }', "'z' reads 'w', which nothing makes"),
        ('node { name: "z" op: "Neg" input: "y:1" }', "'z' reads 'y:1'"),
        ('node { name: "y" op: "NoOp" }', "two nodes named 'y'"),
        ('node { name: "z" op: "Neg" input: "z" }', "cycle through the node 'z'"),
    ],
)
def test_a_broken_graph_gets_a_message(nodes, message):
    with pytest.raises(shapewright.ReadError, match=message):
        shapewright.infer(parse(placeholder("") + nodes))


def test_it_works_before_tensorflow_is_imported_and_after(saved):
    script = (
        f"import shapewright, sys; before = repr(shapewright.infer({str(saved)!r}));"
        "assert 'tensorflow' not in sys.modules; import tensorflow;"
        f"assert repr(shapewright.infer({str(saved)!r})) == before"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("command", ["show", "check", "cost"])
def test_a_saved_models_screen_leaves_out_its_wrappers(tmp_path, command):
    module = tf2.Module()
    fold = tf2.function(
        lambda x: tf2.reshape(x, [-1, 8]) @ tf2.ones([8, 2]),
        input_signature=[tf2.TensorSpec([None, 4])],
    )
    tf2.saved_model.save(module, str(tmp_path), fold)
    words = [sys.executable, "-m", "shapewright", command, str(tmp_path)]
    printed = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert "Reshape" in printed
    assert "PartitionedCall/" not in printed
