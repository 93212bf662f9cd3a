"""`shapewright check`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import (
    data_option,
    json_option,
    model_argument,
    range_options,
    sizes_given,
)
from shapewright.cli.output import print_result
from shapewright.views.check import check_lines
from shapewright.views.json_lines import json_lines

_EXAMPLES = """\b
Examples:
  shapewright check model.onnx                         lint it, as in CI
  shapewright check model.onnx --dim height=500        does this size run, and why not?
  shapewright check model.onnx --dim height=32..1024   which of these run?
  shapewright check model.onnx --run                   hold every shape against the runtime

Exits with 1 if the sizes do not run or, with no size given, if it finds an error.
"""


@click.command("check", epilog=_EXAMPLES)
@model_argument
@range_options
@click.option("--run", is_flag=True, help="Also run it in onnxruntime or TensorFlow.")
@data_option
@json_option
def command(model: str, as_json: bool, **given: Any) -> int:
    """Say whether sizes run, or lint the model."""
    result = shapewright.check(model, **given)
    lines = check_lines(result, is_lint=not sizes_given(given))
    print_result(json_lines(result.to_dict()) if as_json else lines)
    return int(not result.ok)
