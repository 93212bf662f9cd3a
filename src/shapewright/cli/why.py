"""`shapewright why`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import json_option, model_argument, size_options
from shapewright.cli.output import print_result
from shapewright.views.json_lines import json_lines
from shapewright.views.why import why_lines

_EXAMPLES = """\b
Examples:
  shapewright why model.onnx logits
  shapewright why model.onnx /up3/Concat --dim height=100     a node that an error names
  shapewright why model.onnx nonzero_1                        which inputs decide an unknown
"""


@click.command("why", epilog=_EXAMPLES)
@model_argument
@click.argument("name", metavar="TENSOR")
@size_options
@json_option
def command(model: str, name: str, as_json: bool, **given: Any) -> None:
    """Trace each dim of a tensor, or of a node, back to the inputs."""
    result = shapewright.why(model, name, **given)
    print_result(json_lines(result.to_dict()) if as_json else why_lines(result))
