import json

import numpy as np

from support.onnx_graphs import graph
from support.onnx_models import fed

STATIC = graph(lambda g, x: g.Gemm(g.Reshape(x, [1, 6]), np.eye(6, dtype="f")), fed(1, 2, 3))


def test_a_dry_run_prints_the_same_and_writes_nothing(cli, save, tmp_path):
    dry = cli("set", save(STATIC), "--batch", "--dry-run", "-o", "out.onnx").stdout
    assert not (tmp_path / "out.onnx").exists()
    wet = cli("set", save(STATIC), "--batch", "-o", "out.onnx").stdout
    assert wet.splitlines()[:-1] == dry.splitlines()[:-1]
    assert "float32[batch, 6]" in cli("show", "out.onnx").stdout


def test_a_refusal_leaves_the_target_as_it_was(cli, save, tmp_path):
    (target := tmp_path / "out.onnx").write_text("before")
    learned = np.random.default_rng(0).normal(size=(6, 6)).astype("f")
    dense = graph(lambda g, x: g.Gemm(g.Reshape(x, [1, 6]), learned), fed(1, 2, 3))
    refused = cli("set", save(dense), "--input", "1,n,3", "-o", "out.onnx", status=1)
    assert refused.stderr.startswith("error: Cannot free n: Gemm1 (Gemm) needs 3*n to be 6")
    assert (refused.stdout, target.read_text()) == ("", "before")


def test_json_and_a_run(cli, save):
    edit = json.loads(cli("set", save(STATIC), "--batch", "--run", "--dry-run", "--json").stdout)
    assert [found["difference"] for found in edit["comparisons"]] == [0, 0]
    assert (edit["inputs"]["x0"]["shape"], edit["written"]) == (["batch", 2, 3], None)


def test_a_target_is_needed(cli, save):
    assert "Give -o OUT" in cli("set", save(STATIC), "--batch", status=2).stderr
