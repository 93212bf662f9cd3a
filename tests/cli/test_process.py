"""Exit statuses, pipes, signals and terminals."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from onnx.helper import make_node

import shapewright
from shapewright.cli.group import COMMANDS, run
from support.onnx_models import build, fed

ODD = "a\x1b[2J\x9b\u202e\n[red]b"
SPELLED = r"a\x1b[2J\x9b\u202e\n[red]b"


def named(name):
    node = make_node(name, [name], ["y"], name=name, domain="acme")
    built = build([node], {name: fed("n")}, ["y"], domains={"acme": 1})
    built.model.producer_name = name
    return built


def test_version(cli):
    assert cli("--version").stdout == f"shapewright {shapewright.__version__}\n"


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_has_examples(cli, command):
    assert "Examples:" in cli(*command, "--help").stdout


def test_no_arguments_get_the_help(cli):
    assert "Usage:" in cli(status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.onnx"], "does not exist"),
        (["shape", "model.onnx"], "neither a file nor a command (show, shapes"),
        (["shapes"], "Missing argument"),
        (["model.onnx", "--nope"], "--nope"),
        (["model.onnx", "--dim", "height=8"], "batch, width"),
        (["model.onnx", "--input", "x=1,3,8"], "in/x:0"),
        (["model.onnx", "--dim", "width"], "Cannot read --dim 'width'"),
        (["model.onnx", "--dim", "width=2", "--dim", "width=4"], "both 2 and 4"),
    ],
)
@pytest.mark.usefixtures("model")
def test_a_mistake_gets_one_line(cli, arguments, message):
    done = cli(*arguments, status=2)
    assert message in done.stderr
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize(
    ("error", "message"),
    [(shapewright.ModelError("refused"), "error: refused"), (KeyError(1), "bug in shapewright")],
)
def test_other_errors_exit_with_1(monkeypatch, capsys, error, message):
    def infer(*_, **__):
        raise error

    monkeypatch.setattr(shapewright, "infer", infer)
    assert run(["model.onnx"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["show"], ["shapes"], ["shapes", "--json"]])
def test_a_closed_pipe_is_silent(cli, model, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert cli(*arguments, model, stdout=pipe).stderr == ""


def test_output_that_cannot_be_written(cli, model):
    with Path(model).open("rb") as read_only:
        assert "Cannot write the result" in cli(model, stdout=read_only, status=2).stderr


def test_ctrl_c(tmp_path):
    os.mkfifo(path := tmp_path / "slow.onnx")
    command = [sys.executable, "-m", "shapewright", path]
    # A test run in the background hands down an ignored SIGINT, but never a handler.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, before)
    with path.open("wb"):  # returns once the command is reading
        process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[1].strip() == b""
    assert process.returncode == 130


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(cli, model, no_color, coloured):
    screen, terminal = pty.openpty()
    cli(model, stdout=terminal, NO_COLOR=no_color, TERM="xterm")
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("arguments", "status"), [(["show"], 0), (["shapes"], 0), (["show", "--input", "z=1"], 2)]
)
def test_names_stay_text(cli, save, arguments, status):
    done = cli(*arguments, save(named(ODD)), status=status)
    text = done.stdout + done.stderr
    assert SPELLED in text
    assert text.replace("\n", "").isprintable()
    assert "\n[red]" not in text


def test_json_keeps_names_exactly(cli, save):
    text = cli("shapes", "--json", save(named(ODD))).stdout
    assert text.replace("\n", "").isprintable()
    assert list(json.loads(text)["inputs"]) == [ODD]


def test_a_terminal_that_cannot_encode_a_name(cli, save):
    assert r"\u753b\u50cf" in cli(save(named("画像")), PYTHONIOENCODING="latin-1").stdout


def test_wide_characters_line_up(cli, save):
    lines = cli("shapes", save(named("画像"))).stdout.splitlines()
    assert lines[1].index("float32") + len("画像") == lines[0].index("Shape")
