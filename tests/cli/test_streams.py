"""Standard output as a target, and signals in the middle of a write."""

import os
import resource
import signal
import subprocess
import sys

import onnx
import pytest

COMMAND = [sys.executable, "-m", "shapewright"]


@pytest.mark.parametrize(("command", "name"), [("convert", "-"), ("set", "/dev/stdout")])
def test_a_model_goes_to_stdout_alone(cli, model, tmp_path, command, name):
    with (tmp_path / "piped.onnx").open("wb") as file:
        done = cli(command, model, "-o", name, stdout=file)
    assert onnx.load(tmp_path / "piped.onnx").graph.node == onnx.load(model).graph.node
    assert ("Inputs" in done.stderr) == (command == "set")
    assert not (tmp_path / "-").exists()


def test_a_page_goes_to_stdout(cli, model):
    assert cli("report", model, "-o", "-").stdout.rstrip().endswith("</html>")


def test_weights_do_not_fit_through_stdout(cli, model, tmp_path):
    whole = onnx.load(model)
    whole.graph.initializer.append(onnx.helper.make_tensor("w", 2, [2000], bytes(2000), raw=True))
    onnx.save(whole, model, save_as_external_data=True, location="w.bin")
    done = cli("convert", model, "-o", "-", status=1)
    assert (done.stdout, "'w.bin'" in done.stderr) == ("", True)


def test_another_descriptor_is_no_link_to_replace(model, tmp_path):
    (link := tmp_path / "link").symlink_to("/dev/fd/0")
    (tmp_path / "empty").touch()
    with (tmp_path / "empty").open() as file:
        done = subprocess.run([*COMMAND, "convert", model, "-o", link], stdin=file, check=False)
    assert (done.returncode, link.is_symlink()) == (2, True)


@pytest.mark.parametrize("words", [["convert", "-o", "-"], ["shapes", "--json"]])
def test_a_short_write_is_an_error(model, tmp_path, words):
    with (tmp_path / "short").open("wb") as file:
        done = subprocess.run(
            [*COMMAND, *words, model],
            stdout=file,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
            check=False,
        )
    assert (done.returncode, done.stderr[:19]) == (2, b"error: Cannot write")


def test_half_a_model_in_a_pipe_is_an_error(cli, model):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert "closed the pipe" in cli("convert", model, "-o", "-", stdout=pipe, status=2).stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing(model, tmp_path, number):
    program = (
        f"import os, signal; signal.signal({number:d}, signal.SIG_DFL)\n"
        f"os.fsync = lambda _: signal.raise_signal({number:d})\n"
        "from shapewright.cli import main; main()"
    )
    words = [sys.executable, "-c", program, "convert", model, "-o", tmp_path / "out.onnx"]
    assert subprocess.run(words, check=False).returncode == 128 + number
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
