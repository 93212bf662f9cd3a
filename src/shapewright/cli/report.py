"""`shapewright report`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import model_argument, size_options
from shapewright.cli.output import print_message
from shapewright.files.streams import is_stdout
from shapewright.views.text import printable

_EXAMPLES = """\b
Examples:
  shapewright report model.onnx -o report.html
  shapewright report model.onnx --dim height=1080 -o report.html   opens at that size
  shapewright report frozen.pb --input images=batch,height,width,3 -o report.html
"""


@click.command("report", epilog=_EXAMPLES)
@model_argument
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=click.Path(readable=False),
    help="The page, or - for standard output.",
)
@size_options
def command(model: str, output: str, **given: Any) -> None:
    """Draw the model on one HTML page, with live shapes."""
    shapewright.report(model, output, **given)
    if not is_stdout(output):
        print_message([f"Wrote {printable(output)}."])
