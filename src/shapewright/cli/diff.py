"""`shapewright diff`."""

from collections.abc import Iterator
from typing import Any

import click

import shapewright
from shapewright.cli.options import (
    json_option,
    mapping_option,
    note_model,
    run_options,
    size_options,
)
from shapewright.cli.output import print_result
from shapewright.views.diff import diff_lines
from shapewright.views.json_lines import json_lines

_EXAMPLES = """\b
Examples:
  shapewright diff model.onnx slim.onnx                 can the second replace the first?
  shapewright diff model.onnx fixed.onnx --dim batch=1  and for a batch of 1 alone?
  shapewright diff saved_model model.tflite --run       compare the numbers too

Sizes, inputs and outputs go by their names in OLD. Exits with 1 if an input that OLD takes would
fail in NEW, or give another shape or dtype.
"""


def _parse_rename(text: str) -> Iterator[tuple[str, str]]:
    old, _, new = text.partition("=")
    if not old or not new:
        raise ValueError("Give the old name and the new one, as in x=image.")
    yield old, new


@click.command("diff", epilog=_EXAMPLES)
@click.argument("old", type=click.Path(readable=False))
@click.argument("new", type=click.Path(readable=False))
@size_options
@mapping_option("--rename", "OLD=NEW", _parse_rename, "An input's or output's name in NEW.")
@click.option("--strict", is_flag=True, help="Also exit with 1 if something is not decided.")
@run_options("Also run both in their runtimes, and compare the numbers.")
@json_option
def command(old: str, new: str, as_json: bool, **given: Any) -> int:
    """Say whether NEW can replace OLD."""
    result = shapewright.diff(old, note_model(new), **given)
    print_result(json_lines(result.to_dict()) if as_json else diff_lines(result))
    return int(not result.ok)
