"""`shapewright show`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import model_argument, size_options, sizes_given
from shapewright.cli.output import print_result
from shapewright.views.overview import overview

_EXAMPLES = """\b
Examples:
  shapewright model.onnx
  shapewright show model.onnx --dim batch=1 --dim height=224
  shapewright show model.onnx --input x=1,3,224,224
"""


@click.command("show", epilog=_EXAMPLES)
@model_argument
@size_options
def command(model: str, **given: Any) -> None:
    """Show a model's inputs, outputs and operators on one screen."""
    result = shapewright.infer(model, **given)
    print_result(overview(model, result, sizes_given=sizes_given(given)))
