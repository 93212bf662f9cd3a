"""`shapewright cost`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import json_option, model_argument, size_options
from shapewright.cli.output import print_result
from shapewright.views.cost import cost_lines
from shapewright.views.json_lines import json_lines

_EXAMPLES = """\b
Examples:
  shapewright cost model.onnx
  shapewright cost model.onnx --dim batch=8 --dim length=512
  shapewright cost frozen.pb --json
"""


@click.command("cost", epilog=_EXAMPLES)
@model_argument
@size_options
@json_option
def command(model: str, as_json: bool, **given: Any) -> None:
    """Give weights, multiply-accumulates and peak memory as formulas."""
    result = shapewright.cost(model, **given)
    print_result(json_lines(result.to_dict()) if as_json else cost_lines(result))
