import onnx
import pytest


def test_through_text_and_json_and_back(cli, model, tmp_path):
    source = model
    for name in ("a.pbtxt", "b.json", "c.onnx"):
        cli("convert", source, "-o", tmp_path / name)
        source = tmp_path / name
    assert onnx.load(source) == onnx.load(model)


@pytest.mark.parametrize(
    ("target", "status", "cause"),
    [
        ("missing/out.onnx", 2, "there is no folder"),
        (".", 2, "it is a folder"),
        ("out.meta", 1, "promises tensorflow.MetaGraphDef"),
        ("saved_model.pb", 1, "promises tensorflow.SavedModel"),
        ("out.tflite", 1, "promises a TFLite model"),
    ],
)
def test_a_bad_target_gets_one_line(cli, model, tmp_path, target, status, cause):
    result = cli("convert", model, "-o", tmp_path / target, status=status)
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
