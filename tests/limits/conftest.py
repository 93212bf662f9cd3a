import pytest

from shapewright.cli.group import COMMANDS, run


@pytest.fixture
def every_command(tmp_path, capsys):
    """Runs each command on a file, and gives its arguments, its exit status and what it printed."""

    def each(path, tensor="y"):
        out = tmp_path / "written"
        out.mkdir(exist_ok=True)
        options = {
            "shapes": [[], ["--json"]],
            "why": [[tensor]],
            "diff": [[path]],
            "report": [["-o", out / "report.html"]],
            "export": [["--for", "triton"], ["--for", "trtexec", "--dim", "n=1..8"]],
            "set": [[*edit, "-o", out / "set.pb"] for edit in (["--dim", "n=6"], ["--batch"])],
            "convert": [["-o", out / "converted.json"]],
        }
        for command in COMMANDS:
            for more in options.get(command, [[]]):
                status = run([command, str(path), *map(str, more)])
                yield [command, *more], status, "".join(capsys.readouterr())

    return each
