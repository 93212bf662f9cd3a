import json

import pytest
from onnx.helper import make_node

import shapewright
from support.onnx_models import build, fed, single


def test_the_table(cli, model):
    lines = [" ".join(line.split()) for line in cli("shapes", model).stdout.splitlines()]
    assert lines[:3] == [
        "Tensor Shape Operator Node",
        "in/x:0 float32[batch, 3, width] (input)",
        "twice float32[batch, 6, width] Concat join",
    ]
    assert lines[-1].startswith("0 <= nonzero_1 <= ")
    assert "at find (NonZero)" in lines[-1]


def test_json_is_the_result_with_a_tensor_on_each_line(cli, model):
    text = cli("shapes", "--json", model).stdout
    assert json.loads(text) == shapewright.infer(model).to_dict()
    line = next(line for line in text.splitlines() if '"twice"' in line)
    assert json.loads("{" + line.rstrip(",") + "}")["twice"]["shape"] == ["batch", 6, "width"]


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        (["--op", "split"], ["left", "right"]),
        (["--op", "Concat", "--op", "NonZero"], ["twice", "found"]),
        (["--match", "*t"], ["left", "right"]),
        (["--match", "*i*", "--op", "Split"], ["right"]),
        (["--unknown"], ["found"]),
        (["--match", "nothing"], []),
    ],
)
def test_filters(cli, model, filters, names):
    assert list(json.loads(cli("shapes", model, "--json", *filters).stdout)["tensors"]) == names
    done = cli("shapes", model, *filters)
    rows = done.stdout.partition("\n\n")[0].splitlines()[1:]
    assert [row.split()[0] for row in rows] == names
    assert ("No tensor matches" in done.stderr) == (not names)


@pytest.mark.parametrize(
    "given", [["--input", "in/x:0:-1x3x8"], ["--input", "-1,3,8"], ["--dim", "width=8"]]
)
def test_given_sizes(cli, model, given):
    assert "float32[batch, 6, 4]" in cli("shapes", model, *given).stdout


def test_a_given_value(cli, save):
    path = save(single("ConstantOfShape", fed(2, dtype="int64")))
    assert "float32[4, 5]" in cli("shapes", path, "--value", "x0=4,5").stdout


def test_warnings_go_to_stderr(cli, model):
    done = cli("shapes", model, "--dim", "width=7")
    assert "cannot run at these sizes" in done.stderr
    assert "The model cannot run" not in done.stdout


def test_an_unknown_rank_says_where_it_was_lost(cli, save):
    path = save(single("Mystery", fed("n"), domain="acme"))
    assert "rank unknown: at node" in cli("shapes", path, "--op", "Mystery").stdout


def test_long_names_stay_whole(cli, save):
    name = "long/" * 100
    path = save(build([make_node("Relu", ["x"], [name])], {"x": fed("n")}, [name]))
    _, short, long = cli("shapes", path, COLUMNS="40").stdout.splitlines()
    assert long.startswith(f"{name}  float32[n]")
    assert len(short) < 40


def test_json_imports_nothing_heavy(cli, model):
    log = cli("shapes", "--json", model, PYTHONPROFILEIMPORTTIME="1").stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"rich", "numpy", "onnx"}


def test_why_says_where_a_rank_was_lost(cli, save):
    path = save(single("Mystery", fed("n"), domain="acme"))
    assert "Rank unknown: at node: acme.Mystery has no rule" in cli("why", path, "node").stdout
