import json
import re
import shlex
from pathlib import Path

import onnx

from support.onnx_models import parse


def write(folder, **texts):
    for name, text in texts.items():
        onnx.save(parse(text).model, folder / f"{name}.onnx")


def test_diff(cli, tmp_path):
    write(
        tmp_path,
        old="g (float[n] x) => (y) { y = Neg(x) }",
        new="g (float[4] a) => (y) { y = Abs(a) }",
    )
    words = "diff", "old.onnx", "new.onnx", "--rename", "x=a"
    [difference] = json.loads(cli(*words, "--json", status=1).stdout)["differences"]
    assert (difference["kind"], difference["sizes"]) == ("sizes", {"n": 5})
    assert cli(*words, "--dim", "n=4").stdout.startswith("NEW can replace OLD")
    assert "give --rename x=a" in cli(*words[:3], status=1).stdout


def test_connect(cli, tmp_path):
    write(
        tmp_path, step="g (float[1, 1, n] x) => (y) <float[1, 1, 2] w = {1, 1}> { y = Conv(x, w) }"
    )
    assert "for 8 steps" in cli("check", "step.onnx", "--connect", "y=x", "--dim", "n=9").stdout
    assert "as in hidden=memory" in cli("check", "step.onnx", "--connect", "y", status=2).stderr


def test_the_hook_checks_each_file_that_pre_commit_passes(cli, tmp_path):
    hook = (Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text()
    fields = dict(re.findall(r"(\w+): (.*)", hook))
    write(
        tmp_path,
        good="g (float[n] x) => (y) { y = Neg(x) }",
        pinned="g (float[n] x) => (y) <int64[1] to = {3}> { y = Reshape(x, to) }",
    )
    (tmp_path / "notes.txt").touch()
    files = sorted(
        path.name for path in tmp_path.iterdir() if re.search(fields["files"], path.name)
    )
    words = shlex.split(fields["entry"])[1:]
    assert "[pinned-size]" in cli(*words, *files, status=1).stdout
    result = json.loads(cli(*words, "--ignore", "pinned-size", "--json", *files).stdout)
    assert (result["ok"], [*result["models"]]) == (True, ["good.onnx", "pinned.onnx"])
    done = cli(*words, "missing.onnx", "good.onnx", status=2)
    assert ("missing.onnx" in done.stderr, "No problems" in done.stdout) == (True, True)
