"""`shapewright export`."""

from typing import Any, Literal

import click

import shapewright
from shapewright.cli.options import model_argument, range_options
from shapewright.cli.output import print_result

_EXAMPLES = """\b
Examples:
  shapewright export model.onnx --for trtexec --dim batch=1..8..32 --dim height=256..1024
  shapewright export model.onnx --for triton --dim batch=1..32 > config.pbtxt
  shapewright export model.onnx --for trtexec --value size=1,3,512,512

Triton batches requests only where the samples are proven not to mix.
"""


@click.command("export", epilog=_EXAMPLES)
@model_argument
@click.option(
    "--for",
    "target",
    type=click.Choice(["trtexec", "triton"], case_sensitive=False),
    required=True,
    help="The tool that gets them.",
)
@range_options
def command(model: str, target: Literal["trtexec", "triton"], **given: Any) -> None:
    """Print the shapes as trtexec's flags or Triton's config."""
    print_result([shapewright.export(model, target, **given)])
