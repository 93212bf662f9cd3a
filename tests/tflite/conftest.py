import runpy
from pathlib import Path

import pytest

import shapewright


@pytest.fixture
def detector(tmp_path):
    """The example: an int8 image of 32 by 32, a convolution and a reshape to [1, 64, 4]."""
    path = tmp_path / "detector.tflite"
    path.write_bytes(runpy.run_path(Path(__file__).parents[2] / "examples/mobile.py")["detector"]())
    return path


@pytest.fixture
def edit(tmp_path):
    """Gives the result's bytes, once the linter has found its declarations true."""

    def edited(model, **options):
        content = model if isinstance(model, bytes) else model.packed()
        shapewright.set_shapes(content, tmp_path / "out.tflite", **options)
        findings = shapewright.check(tmp_path / "out.tflite").findings
        assert [finding.message for finding in findings if finding.kind != "decided branch"] == []
        return (tmp_path / "out.tflite").read_bytes()

    return edited
