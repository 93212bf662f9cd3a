"""`shapewright show`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import json_option, model_argument, size_options, sizes_given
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
@json_option
def command(model: str, as_json: bool, **given: Any) -> None:
    """Show a model's inputs, outputs and operators on one screen."""
    result = shapewright.infer(model, **given)
    if as_json:
        from shapewright.views.json_lines import json_lines

        print_result(json_lines({k: v for k, v in result.to_dict().items() if k != "tensors"}))
    else:
        print_result(overview(model, result, sizes_given=sizes_given(given)))
