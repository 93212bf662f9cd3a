import shlex
import subprocess
import sys

import pytest
from onnx.helper import make_node

import shapewright
from support.onnx_models import build, fed, ints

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
    assert line == "--minShapes=x:1x2 --optShapes=x:8x6 --maxShapes=x:32x8"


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
