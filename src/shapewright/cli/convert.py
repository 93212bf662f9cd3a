"""`shapewright convert`."""

import click

import shapewright
from shapewright.cli.options import model_argument

_EXAMPLES = """\b
Examples:
  shapewright convert model.onnx -o model.json
  shapewright convert graph.pbtxt -o graph.pb
  shapewright convert frozen.pb -o frozen.meta     with its control flow contexts
"""


@click.command("convert", epilog=_EXAMPLES)
@model_argument
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=click.Path(readable=False),
    help="Text for .pbtxt, .txtpb or .txt; JSON for .json; otherwise binary.",
)
def command(model: str, output: str) -> None:
    """Write a model as binary, text or JSON, losing nothing."""
    shapewright.convert(model, output)
