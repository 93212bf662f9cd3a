"""`shapewright convert`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import model_argument, run_options, selection_options
from shapewright.cli.output import print_result

_EXAMPLES = """\b
Examples:
  shapewright convert model.onnx -o model.json
  shapewright convert graph.pbtxt -o graph.pb
  shapewright convert frozen.pb -o frozen.meta             with its control flow contexts
  shapewright convert frozen.pb --functional -o out.pb     with If and While
"""


@click.command("convert", epilog=_EXAMPLES)
@model_argument
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=click.Path(readable=False),
    help="Text for .pbtxt, .txtpb or .txt; JSON for .json; otherwise binary. - is standard output.",
)
@click.option("--functional", is_flag=True, help="Raise Switch and Merge to If, Case and While.")
@selection_options
@run_options()
def command(model: str, output: str, **given: Any) -> None:
    """Write a model as binary, text or JSON, or with If and While."""
    if edit := shapewright.convert(model, output, **given):
        from shapewright.views.edit import edit_lines

        print_result(edit_lines(edit), beside=output)
