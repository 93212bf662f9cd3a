from onnx.helper import make_node

from shapewright.cli.group import run
from shapewright.graph.tensor import Tensor
from support.onnx_models import build, fed, single


def test_a_model_alone_means_show(cli, model):
    screen = cli(model).stdout
    assert screen == cli("show", model).stdout
    for part in (
        "ai.onnx opset 13",
        "0 parameters, 3 nodes",
        "float32[batch, 6, width//2]",
        "1 Concat",
        "at find (NonZero)",
        "4 of 5 tensors fully known",
    ):
        assert part in screen


def test_options_may_come_before_the_model(cli, model):
    assert "float32[batch, 6, 4]" in cli("--dim", "width=8", model).stdout


def test_sizes_that_do_not_run(cli, model):
    assert "cannot run at these sizes:\n  halve (Split)" in cli(model, "--dim", "width=7").stdout
    assert "cannot run" not in cli(model, "--dim", "width=8").stdout


def test_sizes_that_override_the_file(cli, model):
    screen = cli(model, "--input", "1,4,8").stdout
    assert "override the file" in screen
    assert "fixed at 3, not 4" in screen


def test_an_operator_without_a_rule_is_named(cli, save):
    screen = cli(save(single("Mystery", fed("n"), domain="acme"))).stdout
    assert "Mystery" in screen.partition("No rule for")[2]


def test_a_broken_rule_is_our_bug(save, monkeypatch, capsys):
    monkeypatch.setattr(Tensor, "rank", property(lambda _: 1 / 0))
    assert run([save(single("Flatten", fed("n", 2, 3)))]) == 0
    assert "a bug in shapewright, not in the model" in capsys.readouterr().out


def copies(shapes):
    nodes = [make_node("Relu", [name], [f"new_{name}"]) for name in shapes]
    return build(nodes, shapes, [f"new_{name}" for name in shapes])


def test_a_cache_fits_on_one_screen(cli, save):
    cache = {f"past.{n}.{kind}": fed("batch", 8) for n in range(30) for kind in ("key", "value")}
    cache["past.29.key"] = fed("batch", 4)
    lines = [line.split(maxsplit=1) for line in cli(save(copies(cache))).stdout.splitlines()]
    assert ["past.{0..28}.key", "float32[batch, 8]"] in lines
    assert ["past.29.key", "float32[batch, 4]"] in lines
    assert ["new_past.{0..29}.value", "float32[batch, 8]"] in lines
    assert len(lines) <= 24


def test_many_unlike_inputs_are_counted(cli, save):
    screen = cli(save(copies({f"x{n}": fed(n + 1) for n in range(40)}))).stdout
    assert screen.count("and 25 more") == 2
