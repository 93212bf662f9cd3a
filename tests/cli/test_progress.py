"""Progress on a terminal, and Ctrl-C. A command is held up by a pipe, so that no test is timed."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import shapewright
from shapewright.cli.group import COMMANDS
from shapewright.graph.progress import WATCHER

ARGUMENTS = {
    "diff": ["new.onnx"],
    "why": ["right"],
    "set": ["-o", "out.onnx"],
    "convert": ["-o", "out.onnx"],
    "report": ["-o", "out.html"],
    "export": ["--for", "triton"],
}

# Each goes before the command, in its process.
INTERRUPTED_WRITE = "os.fsync = lambda _: signal.raise_signal(signal.SIGINT)"
INTERRUPTED_WITH_A_SCRATCH_FOLDER = """
import shapewright, tempfile
def infer(*_, **__):
    shapewright.scratch = tempfile.TemporaryDirectory(dir=".")
    signal.raise_signal(signal.SIGINT)
shapewright.infer = infer
"""
NEVER_DUE = "from shapewright.cli import progress; progress._QUIET_SECONDS = 1e6"
DUE_AT_ONCE = "from shapewright.cli import progress; progress._QUIET_SECONDS = 0"


def start(folder, *arguments, first="", **streams):
    # A test run in the background hands down an ignored SIGINT.
    script = (
        "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"{first}\nfrom shapewright.cli import main; main()"
    )
    return subprocess.Popen([sys.executable, "-c", script, *arguments], cwd=folder, **streams)


class Terminal:
    """Runs a command with both its streams on a terminal."""

    def __init__(self, folder, *arguments, first=""):
        self._screen, own = pty.openpty()
        self.process = start(folder, *arguments, first=first, stdout=own, stderr=own)
        os.close(own)
        self.written = b""

    def wait_for(self, text):
        while text not in self.written:
            self.written += os.read(self._screen, 4096)

    def finish(self):
        """The lines that are left on the screen."""
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while more := os.read(self._screen, 4096):
                self.written += more
        os.close(self._screen)
        self.process.wait()
        lines = []
        for line in self.written.decode().split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            lines.append(shown.rstrip())
        return lines


@pytest.fixture
def slow(tmp_path):
    os.mkfifo(path := tmp_path / "slow.onnx")
    return path


@pytest.mark.parametrize("is_readable", [True, False])
def test_progress_gives_way_to_results_and_messages(tmp_path, model, slow, is_readable):
    screens = []
    for first in ("", NEVER_DUE):
        terminal = Terminal(tmp_path, "shapes", "--json", slow, first=first)
        terminal.wait_for(b"" if first else b"Working, ")
        slow.write_bytes(Path(model).read_bytes() if is_readable else b"no model")
        screens.append(terminal.finish())
        assert terminal.process.returncode == (0 if is_readable else 2)
        assert (b"Working" in terminal.written) == (not first)
    assert screens[0] == screens[1]
    assert any(screens[0])


def test_no_progress_without_a_terminal(tmp_path, model):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = start(tmp_path, "show", model, first=DUE_AT_ONCE, **streams)
    assert process.communicate()[1] == b""
    assert process.returncode == 0


def test_stages_count_the_nodes(model):
    seen = []
    token = WATCHER.set(lambda stage: seen.append((stage, stage.done)))
    shapewright.infer(model)
    WATCHER.reset(token)
    counts = {stage.label: (before, stage.done, stage.total) for stage, before in seen}
    assert counts == {"Reading": (0, 3, 3), "Inferring shapes": (0, 3, 3)}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_shows_progress_and_ends_on_ctrl_c(tmp_path, slow, command):
    terminal = Terminal(tmp_path, command, slow, *ARGUMENTS.get(command, ()), first=DUE_AT_ONCE)
    with slow.open("wb"):  # returns once the command is reading
        terminal.wait_for(b"Working, ")
        terminal.process.send_signal(signal.SIGINT)
    assert not any(terminal.finish())
    assert terminal.process.returncode == 130
    assert list(tmp_path.iterdir()) == [slow]


@pytest.mark.parametrize("command", ["set", "convert", "report"])
@pytest.mark.parametrize("exists", [False, True])
def test_ctrl_c_while_writing_leaves_all_as_it_was(tmp_path, model, command, exists):
    if exists:
        old = b"<html>old</html>" if command == "report" else Path(model).read_bytes()
        (tmp_path / ARGUMENTS[command][-1]).write_bytes(old)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    terminal = Terminal(tmp_path, command, model, *ARGUMENTS[command], first=INTERRUPTED_WRITE)
    assert not any(terminal.finish())
    assert terminal.process.returncode == 130
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_ctrl_c_removes_scratch_folders(tmp_path, model):
    assert start(tmp_path, model, first=INTERRUPTED_WITH_A_SCRATCH_FOLDER).wait() == 130
    assert list(tmp_path.iterdir()) == [Path(model)]
