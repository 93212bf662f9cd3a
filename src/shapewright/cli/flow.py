"""`shapewright flow`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import json_option, model_argument, size_options
from shapewright.cli.output import print_result
from shapewright.views.flow import flow_tree
from shapewright.views.json_lines import json_lines

_EXAMPLES = """\b
Examples:
  shapewright flow frozen.pb
  shapewright flow model.onnx --value sr=16000
  shapewright flow saved_model/ --json
"""


@click.command("flow", epilog=_EXAMPLES)
@model_argument
@size_options
@json_option
def command(model: str, as_json: bool, **given: Any) -> None:
    """Show the tree of branches and loops."""
    result = shapewright.flow(model, **given)
    print_result(json_lines(result.to_dict()) if as_json else flow_tree(result))
