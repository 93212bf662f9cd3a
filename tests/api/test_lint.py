"""The linter as CI uses it: severities, `ignore`, `strict`, and advice that works."""

import shlex

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow.compat.v1 as tf

import shapewright
from shapewright.cli.group import run
from support.onnx_models import fed, parse, session, single

AXES = "one = Constant<value_ints = [1]>()"
IGNORED = [
    "g (float[n, 3] x) => (float[1, 3] y) { y = Neg(x) }",
    "g (float[n, 3] x) => (y) <float[n, 4] t> { t = Neg(x) y = Shape(t) }",
    'g (float[n, 3] x) => (y) <float["2*n", 3] t> { t = Neg(x) y = Shape(t) }',
    # As onnxruntime-genai declares its constants, and the lengths that it takes from a mask.
    f"g (float[n, 3] x) => (y) <int64 one> {{ {AXES} y = ReduceSum(x, one) }}",
    f"""g (float[n, 3] x) => (y) <int64[n, 1] sum, int64[n, 1] less> {{ {AXES} m = Cast<to = 7>(x)
        sum = ReduceSum<keepdims = 0>(m, one) less = Sub(sum, one) y = Cast<to = 6>(less) }}""",
]
BELIEVED = [
    "g (float[n, 3] x) => (y) <float[1, 3] t> { t = Neg(x) y = Shape(t) }",
    """g (float[n, 3] x) => (y) <float[5, 4] t> {
        s = Shape(x) to = Abs(s) t = Reshape(x, to) y = Shape(t) }""",
]


def is_believed(model):
    """Whether onnxruntime, with its default options, gives other results than without them."""
    feeds, options = {"x": np.ones((5, 3), "f")}, onnxruntime.SessionOptions()
    options.log_severity_level = 4
    [found] = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)
    return not np.array_equal(found, session(model).run(None, feeds)[0])


@pytest.mark.parametrize("text", IGNORED + BELIEVED)
def test_a_false_declaration_is_an_error_where_onnxruntime_believes_it(text):
    model = parse(text).model
    result = shapewright.check(model)
    assert {finding.kind for finding in result.findings} == {"false declaration"}
    assert result.ok == (text in IGNORED) == (not is_believed(model))


def test_a_signature_only_describes_its_outputs():
    with tf.Graph().as_default():
        x = tf.placeholder("float32", [None, 3])
        signature = tf.saved_model.predict_signature_def({"x": x}, {"y": -x})
        meta = tf.train.export_meta_graph()
    signature.outputs["y"].tensor_shape.dim[1].size = 4
    meta.signature_def["serving_default"].CopyFrom(signature)
    result = shapewright.check(meta, run=True)
    assert (result.ok, [finding.severity for finding in result.findings]) == (True, ["warning"])


def test_ignore_and_strict():
    model = parse(BELIEVED[0]).model
    assert shapewright.check(model, ignore=["false-declaration"]).findings == ()
    assert [shapewright.check(model, ignore=k).ok for k in ("false declaration", "no rule")] == [
        True,
        False,
    ]
    with pytest.raises(shapewright.ReadError, match="The kinds are: never runs, false"):
        shapewright.check(model, ignore="typo")
    custom = single("Mystery", fed("n"), domain="custom").model
    assert [shapewright.check(custom, strict=strict).ok for strict in (False, True)] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("g (float[n, 6] x) => (y) <int64[3] to = {1, 2, 3}> { y = Reshape(x, to) }", 2),
        ("g (float[1, c, 9] x) => (y) <float[1, 2, 1] w = {1, 2}> { y = Conv(x, w) }", 1),
    ],
)
def test_each_command_that_is_advised_ends_the_finding(text, commands, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(parse(text).model, "model.onnx")
    [finding] = shapewright.check("model.onnx").findings
    advised = finding.mend.split("`")[1::2]
    assert len(advised) == commands
    for command in advised:
        words = shlex.split(command.replace("MODEL", "model.onnx").replace("OUT", "out.onnx"))
        assert run(words[1:]) == 0
        result = shapewright.check("out.onnx", run=True)
        assert (result.ok, result.findings) == (True, ())


def test_set_is_advised_only_for_a_fixed_size_that_it_can_change():
    model = single("Conv", fed(1, 2, 9), np.ones((4, 2, 3), "f")).model
    shapes = ([3, 2, 9], [1, 5, 9], [2, 9])
    mends = [shapewright.check(model, inputs={"x0": shape}).failure.mend for shape in shapes]
    assert [mend is not None for mend in mends] == [True, False, False]
