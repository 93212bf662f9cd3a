import re
import subprocess
import sys
from pathlib import Path

import pytest

from shapewright import messages
from shapewright.messages import onnx, tensorflow

ROOT = Path(__file__).parents[2]
SECTIONS = (ROOT / "docs/messages.md").read_text().split("\n### ")[1:]
ROWS = [
    pytest.param(section.split("```")[1].removeprefix("python"), call, result, id=call)
    for section in SECTIONS
    for _, call, result in re.findall(r"^\| `(.*)` \| `(.*)` \| `(.*)` \|$", section, re.MULTILINE)
]


def test_every_row_of_the_tables_is_read():
    assert len(ROWS) == sum(section.count("\n| `") for section in SECTIONS) > 60


@pytest.mark.parametrize(("setup", "call", "result"), ROWS)
def test_a_row_does_what_it_says(setup, call, result):
    names = {}
    exec(setup, names)
    found, wanted = eval(call, names), eval(result, names)
    found = found.build() if isinstance(found, messages.Builder) else found
    assert (type(found), found) == (type(wanted), wanted)


def test_the_stubs_are_not_stale(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/generate_stubs.py", tmp_path], check=True)
    for name in ("onnx.pyi", "tensorflow.pyi"):
        kept = Path(messages.__file__).with_name(name)
        assert kept.read_text() == (tmp_path / name).read_text(), "run `make schemas`"


def test_mypy_checks_calls(tmp_path):
    (tmp_path / "program.py").write_text(
        "from shapewright.messages.tensorflow import TensorShapeProto as Shape\n"
        "size: int = Shape.new_builder().add_dim(Shape.Dim(size=3)).build().dim[0].size\n"
        "Shape.Dim.new_builder().set_size('3')\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert re.findall(r"program.py:(\d+): error", output.stdout) == ["3"]


def test_each_field_of_the_shape_and_flow_types_is_documented():
    names = ("ControlFlowContextDef", "CondContextDef", "WhileContextDef", "ValuesDef")
    shapes = (onnx.TensorShapeProto, tensorflow.TensorShapeProto)
    dims = (onnx.TensorShapeProto.Dimension, tensorflow.TensorShapeProto.Dim)
    for kind in (*shapes, *dims, *(getattr(tensorflow, name) for name in names)):
        for field in kind.get_descriptor().get_fields():
            assert getattr(kind, field.get_name()).__doc__.endswith("."), field
