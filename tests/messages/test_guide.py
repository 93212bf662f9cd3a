import ast
import enum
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
    wanted = eval(result, names)
    if wanted in (TypeError, ValueError):
        with pytest.raises(wanted):
            eval(call, names)
        return
    found = eval(call, names)
    found = found.build() if isinstance(found, messages.Builder) else found
    assert (type(found), found) == (type(wanted), wanted)


def test_the_stubs_are_not_stale(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/generate_stubs.py", tmp_path], check=True)
    for name in ("onnx.pyi", "tensorflow.pyi"):
        kept = Path(messages.__file__).with_name(name)
        assert kept.read_text() == (tmp_path / name).read_text(), "run `make schemas`"


def declared(node, readers):
    """The public names in a class of a stub, with those of its private bases."""
    bases = [readers[b.id] for b in getattr(node, "bases", ()) if getattr(b, "id", "") in readers]
    names = set()
    for item in (item for owner in (node, *bases) for item in owner.body):
        match item:
            case ast.ClassDef(name) | ast.FunctionDef(name):
                names.add(name)
            case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
                names.add(name)
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("module", [onnx, tensorflow])
def test_the_stubs_name_what_exists_at_run_time(module):
    def classes(node):
        return {item.name: item for item in node.body if isinstance(item, ast.ClassDef)}

    def check(node, real):
        if isinstance(real, enum.EnumMeta):
            assert [item.targets[0].id for item in node.body] == list(real.__members__), real
            return
        inherited = set() if real is module else set(dir(real.__base__))
        public = {name for name in dir(real) if not name.startswith("_")}
        assert declared(node, readers) - inherited == public - inherited, real
        for name, inner in classes(node).items():
            if not name.startswith("_"):
                check(inner, getattr(real, name))

    stub = ast.parse(Path(module.__file__).with_suffix(".pyi").read_text())
    readers = classes(stub)
    check(stub, module)


def test_mypy_checks_calls(tmp_path):
    (tmp_path / "program.py").write_text(
        "from shapewright.messages.tensorflow import TensorShapeProto as Shape\n"
        "size: int = Shape.new_builder().add_dim(Shape.Dim(size=3)).build().dim[0].size\n"
        "Shape.Dim.new_builder().set_size('3')\n"
        "Shape.new_builder().merge_from(Shape.Dim())\n"
        "Shape.new_builder(None)\n"
        "b = Shape.new_builder().merge_from(Shape()).merge_from(b'').merge_from(open('f', 'rb'))\n"
        "b.clear_field(Shape.get_descriptor().find_field_by_name('dim')).add_dim_builder()\n"
        "b.clear_field(Shape.get_descriptor().find_field_by_name('dim').get_name())\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert re.findall(r"program.py:(\d+): error", output.stdout) == ["3", "4", "5", "8"]


def test_each_field_of_the_shape_and_flow_types_is_documented():
    names = ("ControlFlowContextDef", "CondContextDef", "WhileContextDef", "ValuesDef")
    shapes = (onnx.TensorShapeProto, tensorflow.TensorShapeProto)
    dims = (onnx.TensorShapeProto.Dimension, tensorflow.TensorShapeProto.Dim)
    for kind in (*shapes, *dims, *(getattr(tensorflow, name) for name in names)):
        for field in kind.get_descriptor().get_fields():
            assert getattr(kind, field.get_name()).__doc__.endswith("."), field
