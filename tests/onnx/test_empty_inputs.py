"""Where an empty tensor crashes onnxruntime, the verdict is that the model fails."""

import subprocess
import sys

import pytest
from onnx import parser

import shapewright

RECURRENT = """w = ConstantOfShape(shape)
    y = {}<hidden_size = 2>(a, w, w)"""
CASES = {
    "GRU": (RECURRENT.format("GRU"), (1, 6, 2)),
    "LSTM": (RECURRENT.format("LSTM"), (1, 8, 2)),
    "Einsum": ('y = Einsum<equation = "bij,bkj->bik">(a, a)', (1,)),
    "InstanceNormalization": (
        "w = ConstantOfShape(shape) y = InstanceNormalization(a, w, w)",
        (2,),
    ),
}


TRIAL = """import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.stdin.buffer.read())
session.run(None, {{"x": numpy.ones({}, "float32")}})"""


def runs(model, shape):
    command = [sys.executable, "-c", TRIAL.format(shape)]
    done = subprocess.run(
        command, input=model.SerializeToString(), capture_output=True, check=False
    )
    return done.returncode == 0


@pytest.mark.parametrize("shape", [(0, 2, 2), (2, 0, 2), (2, 2, 0), (2, 2, 2)])
@pytest.mark.parametrize("op", CASES)
def test_the_verdict_is_the_runtimes(op, shape):
    body, weights = CASES[op]
    constant = f"int64[{len(weights)}] shape = {{{str(list(weights))[1:-1]}}}"
    model = parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 22]>
        g (float[p, q, r] x) => (y) <{constant}> {{ a = Neg(x) {body} }}""")
    verdict = shapewright.check(model, inputs={"x": shape})
    assert verdict.status == ("runs" if runs(model, shape) else "fails")


@pytest.mark.parametrize(("sizes", "status"), [((8, -1), "runs"), ((0, -1), "fails")])
def test_only_the_largest_scale_of_not_smaller_must_be_positive(sizes, status):
    model = parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 19]>
        g (float[2, 3] x) => (y) <int64[2] sizes = {{{sizes[0]}, {sizes[1]}}}> {{
        y = Resize<keep_aspect_ratio_policy = "not_smaller">(x, "", "", sizes) }}""")
    assert runs(model, (2, 3)) == (status == "runs")
    assert shapewright.check(model).status == status
