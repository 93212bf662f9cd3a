"""`shapewright set`."""

from typing import Any

import click

import shapewright
from shapewright.cli.options import (
    data_option,
    json_option,
    mapping_option,
    model_argument,
    names_option,
    run_options,
    size_options,
)
from shapewright.cli.output import print_result
from shapewright.views.edit import edit_lines
from shapewright.views.json_lines import json_lines

_EXAMPLES = """\b
Examples:
  shapewright set model.onnx --batch -o out.onnx --run
  shapewright set model.onnx --input x=batch,3,height,width -o out.onnx
  shapewright set short.onnx --input ids=1,length --like long.onnx -o out.onnx
  shapewright set model.onnx --dim batch=1 --dim length=128 -o out.onnx
  shapewright set model.onnx --outputs /head/Conv_output_0 -o out.onnx
  shapewright set frozen.pb --value is_training=false -o out.pb
  shapewright set model.onnx -o out.onnx       only write true declarations

An edit that cannot be proven right is refused, with exit status 1.
"""


def _parse_answer(text: str) -> list[tuple[str, str]]:
    name, _, answer = text.partition("=")
    if not answer.strip():
        raise ValueError("Write it as ID=FORMULA or ID=stays.")
    return [(name.strip().lower(), answer.strip())]


@click.command("set", epilog=_EXAMPLES)
@model_argument
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=click.Path(readable=False),
    help="Where to write the result. It may be MODEL, or - for standard output.",
)
@click.option("--batch", is_flag=True, help="Free the batch of every input that has one.")
@size_options
@names_option("--from", "starts", metavar="TENSOR", help_text="Tensors that become inputs.")
@click.option(
    "--like",
    metavar="OTHER",
    multiple=True,
    type=click.Path(readable=False),
    help="Another export of the same source, at other sizes.",
)
@mapping_option(
    "--answer", "ID=FORMULA", _parse_answer, "The answer to a question: q1=length//4, or q1=stays."
)
@click.option("--assume", is_flag=True, help="Answer the other questions by convention.")
@click.option("--dry-run", is_flag=True, help="Print what would change, and write nothing.")
@run_options(
    data=data_option(help="Your own inputs for --run, and any outputs that the result must give.")
)
@json_option
def command(model: str, output: str | None, dry_run: bool, as_json: bool, **given: Any) -> None:
    """Fix or free input sizes, pin inputs, or cut the model."""
    if output is None and not dry_run:
        raise click.UsageError("Give -o OUT, or --dry-run.")
    try:
        edit = shapewright.set_shapes(model, None if dry_run else output, **given)
    except shapewright.OpenQuestionsError as error:
        if as_json:
            print_result(json_lines({"questions": [q.to_dict() for q in error.questions]}))
        raise
    print_result(json_lines(edit.to_dict()) if as_json else edit_lines(edit), beside=edit.written)
