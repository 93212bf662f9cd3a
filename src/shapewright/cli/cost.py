"""`shapewright cost`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import json_option, model_argument, range_options
from shapewright.cli.output import print_result
from shapewright.views.cost import cost_lines
from shapewright.views.json_lines import json_lines

_EXAMPLES = """\b
Examples:
  shapewright cost model.onnx
  shapewright cost model.onnx --dim batch=8 --dim length=512
  shapewright cost model.onnx --memory 8GB --dim batch=1..256   the largest batch that fits
  shapewright cost model.onnx --depth 2   by block, two levels deep
  shapewright cost frozen.pb --json

Exits with 1 if the sizes do not run, or do not fit in --memory.
"""


@click.command("cost", epilog=_EXAMPLES)
@model_argument
@range_options
@click.option("--memory", metavar="BYTES", help="A budget for the weights and peak: 8GB, 512MiB.")
@click.option(
    "--depth",
    metavar="N",
    type=click.IntRange(0),
    default=0,
    help="Give the cost by block, N levels deep.",
)
@json_option
def command(model: str, as_json: bool, **given: Any) -> int:
    """Give weights, multiply-accumulates and peak memory as formulas."""
    result = shapewright.cost(model, **given)
    print_result(json_lines(result.to_dict()) if as_json else cost_lines(result))
    return int(result.fits is False)
