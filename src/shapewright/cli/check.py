"""`shapewright check`."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

import shapewright
from shapewright.cli.options import (
    data_option,
    json_option,
    names_option,
    note_model,
    range_options,
    sizes_given,
)
from shapewright.cli.output import print_message, print_result
from shapewright.cli.spellings import is_stray, stray_message
from shapewright.views.check import check_lines
from shapewright.views.json_lines import json_lines
from shapewright.views.text import bold, printable, red

_EXAMPLES = """\b
Examples:
  shapewright check model.onnx                         lint it, as in CI
  shapewright check model.onnx --dim height=500        does this size run, and why not?
  shapewright check model.onnx --dim height=32..1024   which of these run?
  shapewright check model.onnx --run                   hold every shape against the runtime
  shapewright check enc.onnx dec.onnx --connect y=x    does one fit the other?
  shapewright check dec.onnx --connect 'new.*=past.*'  how many steps run on its own outputs?

Exits with 1 if the sizes do not run or, with no size given, if it finds an error. Without
--connect, each model is checked alone.
"""


def _parse_connections(
    _context: click.Context, _option: click.Parameter, texts: Iterable[str]
) -> list[tuple[str, str]]:
    pairs = [text.partition("=")[::2] for text in texts]
    for text, pair in zip(texts, pairs, strict=True):
        if not all(pair):
            advice = "Give an output and an input, as in hidden=memory."
            raise click.UsageError(f"Cannot read --connect {text!r}. {advice}")
    return pairs


@click.command("check", epilog=_EXAMPLES)
@click.argument(
    "models", metavar="MODEL...", nargs=-1, required=True, type=click.Path(readable=False)
)
@range_options
@click.option(
    "--connect",
    metavar="OUTPUT=INPUT",
    multiple=True,
    callback=_parse_connections,
    help="Feed an output to a later model, or to its own next step. * stands for any text.",
)
@names_option(
    "--ignore", metavar="KIND", help_text="Leave out findings of a kind, such as shared-name."
)
@click.option("--strict", is_flag=True, help='Also exit with 1 on "not proven".')
@click.option("--run", is_flag=True, help="Also run it in its runtime.")
@data_option()
@json_option
def command(models: Sequence[str], as_json: bool, **given: Any) -> int:
    """Say whether sizes run, or lint the model."""
    for word in models[1:]:
        if is_stray(word):
            raise click.UsageError(stray_message(word))
    is_lint = not (sizes_given(given) or given["connect"])
    if models[1:] and not given["connect"]:
        return _each_alone(models, as_json, is_lint, given)
    if not models[1:]:
        note_model(models[0])
    result = shapewright.check(*models, **given)
    lines = check_lines(result, is_lint=is_lint, is_strict=given["strict"])
    print_result(json_lines(result.to_dict()) if as_json else lines)
    return int(not result.ok)


def _each_alone(models: Sequence[str], as_json: bool, is_lint: bool, given: dict[str, Any]) -> int:
    """A file that cannot be checked does not hide the findings in the others."""
    status, results = 0, dict[str, object]()
    for model in models:
        try:
            result = shapewright.check(note_model(model), **given)
        except (shapewright.ReadError, shapewright.ModelError) as error:
            text = str(error) if model in str(error) else f"{model}: {error}"
            print_message([f"{red('error:')} {printable(text)}"])
            status = max(status, 2 if isinstance(error, shapewright.ReadError) else 1)
            continue
        if not as_json:
            lines = check_lines(result, is_lint=is_lint, is_strict=given["strict"])
            print_result([*[""] * bool(results), bold(printable(model)), *lines])
        status, results[model] = max(status, int(not result.ok)), result.to_dict()
    if as_json:
        print_result(json_lines({"ok": not status, "models": results}))
    return status
