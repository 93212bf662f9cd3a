"""Runs the examples in the README and in docs/, in a folder that holds the demo's models.

A `console` block holds `$ shapewright` commands, each with its output, in which `...` stands for
any text. A `pycon` block is a doctest. A `python` block is run, and a page's blocks share their
names. Blocks in other languages, and those after a line `<!-- not run -->`, are left alone.
The examples in the source's docstrings are run too.
"""

import doctest
import importlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_EXAMPLES = [
    source.relative_to(ROOT / "src")
    for source in sorted((ROOT / "src").rglob("*.py"))
    if b" >>> " in source.read_bytes()
]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, text) for language, text in found if language in languages]


def pages_with(*languages):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, *languages)]


def python(folder, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )


@pytest.fixture
def folder(tmp_path):
    assert python(tmp_path, ROOT / "examples/models.py", "build").returncode == 0
    return tmp_path


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_is_shown(page, folder):
    for _, text in blocks(page, "console"):
        before, *examples = re.split(r"^\$ ", text, flags=re.MULTILINE)
        assert not before
        for example in examples:
            command, _, shown = example.partition("\n")
            printed = python(folder, "-m", *shlex.split(command)).stdout
            if not doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS):
                assert printed == shown, command


@pytest.mark.parametrize("page", pages_with("python", "pycon"))
def test_python_gives_what_is_shown(page, folder):
    examples = [
        text if language == "pycon" else f">>> exec({text!r})\n"
        for language, text in blocks(page, "python", "pycon")
    ]
    (folder / "page.txt").write_text("\n".join(examples), encoding="utf-8")
    # In a process of its own, because a page may register rules.
    done = python(folder, "-m", "doctest", "-o", "ELLIPSIS", "page.txt")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`+[^`]*`+", "", page.read_text(encoding="utf-8"))
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.parametrize("source", WITH_EXAMPLES, ids=lambda source: source.as_posix())
def test_docstrings_give_what_is_shown(source):
    module = importlib.import_module(".".join(source.with_suffix("").parts))
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed


def test_the_demo_runs(tmp_path):
    done = python(tmp_path, ROOT / "examples/demo.py")
    assert done.returncode == 0, done.stdout
    assert "float32[batch, 21, height, width]" in done.stdout
    assert "bug" not in done.stdout
