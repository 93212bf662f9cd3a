"""`--run` must notice a wrong edit. Each test spoils the result just before the comparison."""

import pytest

import shapewright
from shapewright.api import edit
from shapewright.formats.onnx.editing.editor import OnnxEditor
from support.onnx_models import parse

SOURCE = "g (float[1, 4] x) => (y, z) { y = Neg(x) z = Abs(x) }"
HEAD = "g (float[batch, 4] x) => "
FIRST = "<int64[1] a = {0}, int64[1] b = {1}> { y = Neg(x) r = Slice(x, a, b) z = Abs(r) }"


def spoil(monkeypatch, text, shared=()):
    declare, stages = OnnxEditor.declare, []

    class Stages(edit.Stages):
        def __init__(self, *parts):
            super().__init__(*parts)
            stages.append(self)

    def spoiled(editor):
        editor.document.message.ParseFromString(parse(text).model.SerializeToString())
        for name in shared:
            del stages[0].batch_dims[name]
        declare(editor)

    monkeypatch.setattr(edit, "Stages", Stages)
    monkeypatch.setattr(OnnxEditor, "declare", spoiled)


@pytest.mark.parametrize(
    ("text", "shared", "message"),
    [
        (f"(y, z) {FIRST}", (), r"z differs .* float32\[1, 4\], not float32\[3, 4\]"),
        (f"(y, z) {FIRST}", ("z",), "z differs from each sample alone by"),
        ("(y) { y = Neg(x) }", (), "lacks the output z"),
        ("(y, z) { y = Neg(x) r = Abs(x) z = Cast<to = 11>(r) }", (), "float64"),
    ],
)
def test_a_wrong_result_is_refused(monkeypatch, tmp_path, text, shared, message):
    spoil(monkeypatch, HEAD + text, shared)
    with pytest.raises(shapewright.ModelError, match=message):
        shapewright.set_shapes(parse(SOURCE).model, tmp_path / "out.onnx", batch=True, run=True)
    assert not [*tmp_path.iterdir()]


def test_the_result_is_also_run_with_the_optimiser(monkeypatch):
    """Only the optimiser believes a false declaration."""
    declare = OnnxEditor.declare

    def falsely(editor):
        declare(editor)
        [claim] = (v for v in editor.document.message.graph.value_info if v.name == "found")
        claim.type.tensor_type.shape.dim[1].dim_value = 1

    monkeypatch.setattr(OnnxEditor, "declare", falsely)
    model = parse("g (float[4] x) => (y) { found = NonZero(x) y = Shape(found) }").model
    with pytest.raises(shapewright.ModelError, match="default options"):
        shapewright.set_shapes(model, run=True)
