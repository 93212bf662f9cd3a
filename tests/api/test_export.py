import re
import shlex
import subprocess
import sys

import onnx
import onnxruntime
import pytest
from onnx.helper import make_node

import shapewright
from shapewright.cli.group import run
from support.onnx_models import build, fed, ints, parse

# In a process of its own: its schema must not share a descriptor pool with TensorFlow's.
READ_CONFIG = """
import sys
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig
config = text_format.Parse(sys.stdin.read(), ModelConfig())
tensors = [(t.name, [*t.dims]) for t in (*config.input, *config.output)]
print(ascii([config.max_batch_size, tensors]))
"""


def pairs(name="x"):
    nodes = [make_node("Reshape", [name, "to"], ["y"])]
    return build(nodes, {name: fed("batch", "n"), "to": ints(0, -1, 2)}, ["y"]).model


def test_trtexec_takes_a_usual_size_that_runs():
    line = shapewright.export(pairs(), "trtexec", dims={"batch": (1, 8, 32), "n": (2, 8)})
    assert line == "--minShapes=x:1x2 --optShapes=x:8x4 --maxShapes=x:32x8"


def test_trtexec_quotes_names():
    line = shapewright.export(pairs("a b:0; $(x)"), "trtexec", dims={"batch": 1, "n": 2})
    assert shlex.split(line)[0] == "--minShapes='a b:0; $(x)':1x2"


def test_trtexec_refuses_an_end_that_fails_and_asks_for_a_missing_size():
    with pytest.raises(shapewright.ModelError, match="n=7 does not run"):
        shapewright.export(pairs(), "trtexec", dims={"batch": 1, "n": (2, 7)})
    with pytest.raises(shapewright.ReadError, match="needs a range for n"):
        shapewright.export(pairs(), "trtexec", dims={"batch": 1})


@pytest.mark.parametrize(("dims", "most", "lead"), [({"batch": (1, 16)}, 16, []), ({}, 0, [-1])])
def test_tritons_schema_parses_the_config(dims, most, lead):
    name = 'x"\n} é\\'
    config = shapewright.export(pairs(name), "triton", dims=dims)
    command = [sys.executable, "-c", READ_CONFIG]
    done = subprocess.run(command, input=config, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ascii([most, [(name, [*lead, -1]), ("y", [*lead, -1, 2])]])


def triton(text, **options):
    return shapewright.export(parse(f"g {text}").model, "triton", **options)


def dims_in(config):
    return [[*map(int, dims.split(", "))] for dims in re.findall(r"dims: \[(.*?)\]", config)]


WIDTH = "{s = Shape(x) y = Reshape(x, s)}"


@pytest.mark.parametrize(
    "text",
    [
        "(float[n,h] x) => (float[n,h] y) {y = Relu(x)}",
        "(float[n,h,3] x) => (float[a,b,c] y) {y = Relu(x)}",
        "(float[n,h,3] x) => (y) {y = Relu(x)}",
        f"(float[n,h,3] x) => (float[a,b,c] y) {WIDTH}",
        "(float[n,h] x) => (float[1,h] y) {y = Relu(x)}",
        "(float[n,h] x) => (float[n,h] y) <float[1,h] stale> {stale = Relu(x) y = Neg(stale)}",
    ],
)
def test_output_dims_are_those_that_onnxruntime_reports(text):
    (y,) = onnxruntime.InferenceSession(parse(f"g {text}").model.SerializeToString()).get_outputs()
    (x_dims, y_dims) = dims_in(triton(text, dims={"h": 224}))
    assert x_dims[:2] == [-1, 224]
    assert y_dims == [dim if isinstance(dim, int) else -1 for dim in y.shape]


def test_only_vague_declarations_need_onnxruntime(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "dims: [-1, 3]  # n, 3" in triton("(float[n,3] x) => (float[n,3] y) {y = Relu(x)}")
    with pytest.raises(
        shapewright.ModelError, match=r"(?s)pip install onnxruntime.*shapewright set"
    ):
        triton("(float[n,3] x) => (float[n,w] y) {y = Relu(x)}")


def test_onnxruntime_is_not_given_constants_that_fill_the_memory():
    text = """(float[n,3] x) => (y) <int64[1] size = {100000000}> {
        zeros = ConstantOfShape(size)  sum = ReduceSum(zeros)  y = Add(x, sum)
    }"""
    with pytest.raises(shapewright.ModelError, match=r"(?s)too much.*shapewright set"):
        triton(text)


def test_a_scalar_is_reshaped_only_under_batching():
    text = "(float[n] x) => (float[n] y) {y = Relu(x)}"
    assert (
        triton(text, dims={"n": (1, 8)}).count("dims: [1]  # a scalar\n  reshape { shape: [] }")
        == 2
    )
    config = triton("(float[n] x, float s) => (float[n] y) {y = Mul(x, s)}", dims={"n": (1, 8)})
    assert dims_in(config) == [[-1], [1], [-1]]
    assert "reshape" not in config


def test_no_dim_is_0():
    text = "(float[n,{}] x, float[n,1] z) => (float[n,m] y) {{y = Concat<axis=1>(x, z)}}"
    assert "dims: [-1, -1]  # n, 0" in triton(text.format("past"), dims={"past": 0})
    with pytest.raises(shapewright.ModelError, match="no dim of 0"):
        triton(text.format(0))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("(float[n,3] x) => (float[n,3] y) {y = Softmax<axis=0>(x)}", "(Softmax) may mix"),
        ("(float[n,3] x) => (float[3,n] y) {y = Transpose(x)}", "n does not lead the output y"),
        ("(float[n,3] x) => (float[1,3] y) {y = Relu(x)}", "fixes the first dim of y"),
        ("(float[n,3] x, float[m,3] z) => (float[n,3] y) {y = Relu(x)}", "not lead the input z"),
        (
            "(float[n] x) => (float[n] y) <int64[2] to = {-1, 2}> {z = Reshape(x, to) y = Neg(x)}",
            "may not run at every n from 1 to 8",
        ),
    ],
)
def test_requests_are_not_batched_without_a_proof(text, why):
    config = triton(text, dims={"n": (2, 8)})
    assert "max_batch_size: 0" in config
    assert "dynamic_batching" not in config
    assert why in config


def test_inputs_without_names_share_the_batch():
    text = "(float[?,3] x, float[?,3] z) => (float[?,3] y) {y = Add(x, z)}"
    config = triton(text, dims={"x_0": (1, 8)})
    assert "max_batch_size: 8\ndynamic_batching {}" in config
    assert dims_in(config) == [[3]] * 3


@pytest.mark.parametrize("target", ["triton", "trtexec"])
@pytest.mark.parametrize(
    ("options", "dims"),
    [
        ("--outputs inner", "n=1..4"),
        ("--input c=m,3", "n=1..4,m=1..4"),
        ("--input a=p,3 --input b=q,3", "p=1..4,q=1..8"),
    ],
)
def test_a_refusal_gives_the_command_that_makes_the_model(
    target, options, dims, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    text = """g (float[n,3] a, float[n,3] b, float[1,3] c)
        => (float[n,3] x, float[n,3] y, float[1,3] z)
        {inner = Relu(a) x = Neg(inner) y = Neg(b) z = Neg(c)}"""
    onnx.save(parse(text).model, "my model.onnx")
    common = ["--for", target, "--dim", dims]
    assert run(["export", "my model.onnx", *common, *options.split()]) == 1
    program, *words = shlex.split(capsys.readouterr().err.splitlines()[-1])
    assert (program, run(words)) == ("shapewright", 0)
    assert run(["export", words[-1], *common]) == 0


def test_one_size_has_one_range():
    with pytest.raises(shapewright.ReadError, match="two ranges"):
        shapewright.export(pairs(), "trtexec", dims={"batch": (1, 4), "x_0": (1, 8), "n": 2})


def test_trtexec_takes_round_usual_sizes():
    model = parse("g (float[n,h,w] x) => (y) {y = Relu(x)}").model
    line = shapewright.export(model, "trtexec", dims={"n": (1, 8), "h": (314, 1024), "w": (3, 3)})
    assert "--optShapes=x:4x512x3 " in line


def test_trtexec_gets_the_values_of_shape_tensors_only():
    model = parse("""g (float[2,9] x, int64[2] size, int64 k, int64[2] rows) => (y, z, at) {
        picked = Gather(x, rows)  y = Expand(picked, size)
        one = Constant<value_ints=[1]>()  count = Reshape(k, one)  z, at = TopK(x, count)
    }""").model
    with pytest.raises(shapewright.ReadError, match="size sets a shape"):
        shapewright.export(model, "trtexec")
    line = shapewright.export(model, "trtexec", dims={"k": (1, 8)}, values={"size": [2, 9]})
    assert line == "--minShapes=size:2x9,k:1 --optShapes=size:2x9,k:4 --maxShapes=size:2x9,k:8"
    with pytest.raises(shapewright.ModelError, match="takes 10 elements of 9"):
        shapewright.export(model, "trtexec", dims={"k": (1, 10)}, values={"size": [2, 9]})
