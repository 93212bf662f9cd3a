"""A case that is not bounded shows as a test that never ends, or that runs out of memory."""

import re

import pytest

import shapewright
from limits import onnx_cases, tensorflow_cases

CASES = onnx_cases.CASES | tensorflow_cases.CASES


@pytest.mark.parametrize("name", CASES)
def test_a_shape_an_unknown_or_a_refusal(name, tmp_path, every_command):
    make, expected = CASES[name]
    path = tmp_path / "model"
    path.write_bytes(make())
    if "\\[" in expected:
        tensors = shapewright.infer(path).tensors
        assert re.fullmatch(expected, str(tensors["y" if "y" in tensors else "y:0"]))
        for command, _, printed in every_command(path):
            assert "bug in shapewright" not in printed, command
            assert "not enough memory" not in printed, command
        return
    with pytest.raises(shapewright.ReadError, match=expected) as refusal:
        shapewright.infer(path)
    assert len(str(refusal.value)) < len(str(path)) + 300
    for command, status, printed in every_command(path):
        if command[0] != "convert" or status:  # converting needs no sound graph
            assert (status, printed) == (2, f"error: {refusal.value}\n"), command
