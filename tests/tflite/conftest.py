import runpy
from pathlib import Path

import pytest


@pytest.fixture
def detector(tmp_path):
    """The example: an int8 image of 32 by 32, a convolution and a reshape to [1, 64, 4]."""
    path = tmp_path / "detector.tflite"
    path.write_bytes(runpy.run_path(Path(__file__).parents[2] / "examples/mobile.py")["detector"]())
    return path
