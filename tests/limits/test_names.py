"""Text from a model stays text."""

import re

import pytest
from onnx.helper import make_node

from limits.onnx_cases import subgraph
from limits.tensorflow_cases import BOOL, INT64, Writer, shape
from support.onnx_models import build, fed

OWN_STYLE = re.compile(r"\x1b\[\d+m")
ODD = "\x1b[2J\x1b]0;title\x07\x9b\u202e\r\n[red]<img src=x></script>{0}%s"


def onnx_model(has_faults):
    x, y, flag, inner = (f"{name}{ODD}" for name in ("x", "y", "flag", "inner"))
    side = subgraph([make_node("Relu", [x], [inner], name=f"relu{ODD}")], [], [inner])
    nodes = [
        make_node("If", [flag], [ODD], name=f"if{ODD}", then_branch=side, else_branch=side),
        make_node("Split", [ODD], [y, f"rest{ODD}"], name=f"split{ODD}", num_outputs=2),
    ]
    if has_faults:
        nodes += [
            make_node(ODD, [y], [f"z{ODD}"], name=f"custom{ODD}", domain=ODD),
            make_node("Concat", [y, flag], [f"w{ODD}"], name=f"join{ODD}", axis=0),
            make_node("Einsum", [y], [f"v{ODD}"], equation=ODD),
        ]
    built = build(nodes, {x: fed("n", ODD), flag: fed(dtype="bool")}, [y], domains={ODD: 1})
    built.model.producer_name = built.model.graph.name = ODD
    return built.model.SerializeToString(), y


def tensorflow_model(has_faults):
    g = Writer()
    x = g.node("Placeholder", name=f"x{ODD}", dtype=INT64, shape={"shape": shape("n", ODD)})
    flag = g.node("Placeholder", name=f"flag{ODD}", dtype=BOOL, shape={"shape": {}})
    sides = g.Switch(x, flag, name=f"switch{ODD}")
    joined = g.Merge(sides, g.Neg(f"{sides}:1", name=f"neg{ODD}"), N=2, name=f"merge{ODD}")
    y = g.Split(0, joined, num_split=2, name=f"y{ODD}")
    if has_faults:
        g.node(f"Op{ODD}", y, name=f"custom{ODD}")
        g.ConcatV2(y, flag, 0, N=2, name=f"join{ODD}")
    return g.graph.SerializeToString(), y


@pytest.mark.parametrize("has_faults", [False, True])
@pytest.mark.parametrize("make", [onnx_model, tensorflow_model])
def test_every_command_prints_names_as_text(make, has_faults, tmp_path, every_command, monkeypatch):
    # Off a terminal click strips some escape codes, which would hide them here.
    monkeypatch.setattr("click.utils.should_strip_ansi", lambda *_: False)
    content, tensor = make(has_faults)
    path = tmp_path / "model"
    path.write_bytes(content)
    for command, _, printed in every_command(path, tensor):
        plain = OWN_STYLE.sub("", printed)
        assert plain.replace("\n", "").isprintable(), command
        assert "\n[red]" not in plain, command
        if command in (["show"], ["shapes"], ["flow"], ["why", tensor]):
            assert "[red]<img src=x></script>{0}%s" in plain, command
        assert "bug in shapewright" not in plain, command
    assert "<img src=x>" not in (tmp_path / "written/report.html").read_text("utf-8")
