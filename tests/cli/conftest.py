import os
import subprocess
import sys

import pytest
from onnx.helper import make_node

from support.onnx_models import build, fed


@pytest.fixture
def cli(tmp_path):
    """Runs the command as a user does, and checks its exit status."""

    def run(*arguments, status=0, stdout=subprocess.PIPE, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "shapewright", *arguments],
            cwd=tmp_path,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", **environment},
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            check=False,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def save(tmp_path):
    def write(built):
        path = tmp_path / "model.onnx"
        path.write_bytes(built.model.SerializeToString())
        return str(path)

    return write


@pytest.fixture
def model(save):
    """Needs an even width, and has one size that the data decides."""
    nodes = [
        make_node("Concat", ["in/x:0", "in/x:0"], ["twice"], name="join", axis=1),
        make_node("Split", ["twice"], ["left", "right"], name="halve", axis=2),
        make_node("NonZero", ["left"], ["found"], name="find"),
    ]
    return save(build(nodes, {"in/x:0": fed("batch", 3, "width")}, ["right", "found"], opset=13))
