"""`shapewright shapes`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import click

import shapewright
from shapewright.cli.options import (
    json_option,
    model_argument,
    names_option,
    size_options,
    sizes_given,
)
from shapewright.cli.output import print_message, print_result
from shapewright.errors import listed
from shapewright.graph.names import short_name
from shapewright.views.text import printable

_EXAMPLES = """\b
Examples:
  shapewright shapes model.onnx
  shapewright shapes model.onnx --op Concat --dim height=224
  shapewright shapes model.onnx --match '*/attention/*' --json
  shapewright shapes model.onnx --unknown --value sr=16000
"""


@click.command("shapes", epilog=_EXAMPLES)
@model_argument
@click.option(
    "--match",
    "globs",
    metavar="GLOB",
    multiple=True,
    help="Only tensors so named. * stands for any text.",
)
@names_option("--op", "ops", metavar="OP", help_text="Only what this operator makes.")
@click.option("--unknown", is_flag=True, help="Only tensors that are not fully known.")
@size_options
@json_option
def command(
    model: str, globs: Sequence[str], ops: Sequence[str], unknown: bool, as_json: bool, **given: Any
) -> None:
    """List every tensor with its shape, and the node that makes it."""
    result = shapewright.infer(model, **given)
    chosen = None
    if globs or ops or unknown:
        chosen = _choose(result.tensors if as_json or ops else result.shown, globs, ops, unknown)
    if as_json:
        _print_json(result, chosen)
        return
    from shapewright.views.notes import warnings
    from shapewright.views.table import tensor_table

    if chosen == {}:
        print_message([printable(_why_none(result, globs, ops))])
    else:
        print_result(tensor_table(result, chosen or result.shown))
    print_message(warnings(result, sizes_given=sizes_given(given)))


def _why_none(result: shapewright.Shapes, globs: Sequence[str], ops: Sequence[str]) -> str:
    if not (globs or ops):
        return "No tensor matches: all are fully known."
    text = f"No tensor matches, out of {len(result.shown):,}."
    if ops and not _choose(result.tensors, (), ops, False):
        return f"{text} The operators are: {listed(result.summary.operators)}."
    wider = [f"*{glob}*" for glob in globs if not _choose(result.shown, [glob], (), False)]
    if found := [glob for glob in wider if _choose(result.shown, [glob], (), False)]:
        return f"{text} --match takes a whole name: try {found[0]!r}."
    return text


def _spelling(op: str) -> str:
    """TFLite's CONV_2D is TensorFlow's Conv2D."""
    return op.lower().replace("_", "")


def _choose(
    tensors: Mapping[str, shapewright.Tensor],
    globs: Sequence[str],
    ops: Sequence[str],
    unknown: bool,
) -> dict[str, shapewright.Tensor]:
    wanted = {*map(_spelling, ops)}

    def is_wanted(op: str) -> bool:
        return op in wanted or op.rpartition(".")[2] in wanted

    def matches(name: str, key: str | None) -> bool:
        names = name, printable(name), short_name(name), key or name
        return any(own == glob or fnmatchcase(own, glob) for glob in globs for own in names)

    return {
        name: tensor
        for name, tensor in tensors.items()
        if (not globs or matches(name, tensor.key))
        and (not ops or (tensor.op and is_wanted(_spelling(tensor.op))))
        and not (unknown and (tensor.is_known or tensor.is_dead))
    }


def _print_json(
    result: shapewright.Shapes, chosen: Mapping[str, shapewright.Tensor] | None
) -> None:
    from shapewright.views.json_lines import json_lines

    document = result.to_dict()
    if chosen is not None:
        document["tensors"] = {name: document["tensors"][name] for name in chosen}
    print_result(json_lines(document))
