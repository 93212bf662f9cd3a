"""The arguments and options that commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce
from typing import Any, TypeVar

import click

from shapewright.cli.spellings import parse_dims, parse_inputs, parse_ranges, parse_values
from shapewright.views.text import HIDES_WRAPPERS

_Command = TypeVar("_Command", bound=Callable[..., Any])


def note_model(model: str) -> str:
    """The names that are printed from now on are this model's."""
    HIDES_WRAPPERS.set(os.path.isdir(model) or "saved_model.pb" in os.path.basename(model))
    return model


model_argument = click.argument(
    "model", type=click.Path(readable=False), callback=lambda _c, _p, model: note_model(model)
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def mapping_option(
    flag: str, metavar: str, parse: Callable[[str], Iterable[tuple[str, Any]]], help_text: str
) -> Callable[[Any], Any]:
    def collect(_context: click.Context, _option: click.Parameter, texts: Iterable[str]) -> Any:
        found: dict[str, Any] = {}
        for text in texts:
            try:
                pairs = list(parse(text))
            except ValueError as error:
                raise click.UsageError(f"Cannot read {flag} {text!r}. {error}") from None
            for name, value in pairs:
                if found.setdefault(name, value) != value:
                    both = f"{found[name]} and {value}"
                    raise click.UsageError(f"{flag} gives {name or 'the input'} as both {both}.")
        return found

    keyword = flag.removeprefix("--") + "s"
    return click.option(
        flag, keyword, metavar=metavar, multiple=True, callback=collect, help=help_text
    )


_dim_option = mapping_option(
    "--dim",
    "NAME=SIZE",
    parse_dims,
    "A number or a formula for a size: height=224, total=past+length.",
)
_range_option = mapping_option(
    "--dim",
    "NAME=SIZE",
    parse_ranges,
    "A number, a formula or a range for a size: height=32..1024.",
)
data_option = partial(
    click.option,
    "--data",
    metavar="FEEDS.npz",
    type=click.Path(readable=False),
    help="Your own inputs for --run.",
)
_input_option = mapping_option(
    "--input",
    "NAME=SHAPE",
    parse_inputs,
    "The shape of an input: x=1,3,224,224 or x:1x3x224x224, with -1 or a name for a free dim. "
    "A model's only input needs no NAME, and * in a NAME stands for any text.",
)
_value_option = mapping_option(
    "--value", "NAME=VALUE", parse_values, "The value of a small input: sr=16000."
)


def names_option(*flags: str, metavar: str, help_text: str) -> Callable[[Any], Any]:
    """May be repeated, or hold several names with commas between them."""

    def collect(_context: click.Context, _option: click.Parameter, texts: Iterable[str]) -> Any:
        return [name.strip() for text in texts for name in text.split(",") if name.strip()]

    return click.option(*flags, metavar=metavar, multiple=True, callback=collect, help=help_text)


def selection_options(command: _Command) -> _Command:
    options = (
        names_option("--tags", metavar="TAGS", help_text="Which graph of a SavedModel: serve,gpu."),
        click.option(
            "--signature", metavar="NAME", help="Which signature of a TensorFlow or TFLite model."
        ),
        names_option(
            "--outputs", metavar="TENSOR", help_text="The outputs, in place of the file's."
        ),
    )
    for option in options:
        command = option(command)
    return command


def sizes_given(given: Mapping[str, Any]) -> bool:
    return any(given[name] for name in ("dims", "inputs", "values"))


def size_options(command: _Command) -> _Command:
    """Adds `dims`, `inputs`, `values`, `outputs`, `signature` and `tags`, as the API takes them."""
    decorated: _Command = _dim_option(_input_option(_value_option(selection_options(command))))
    return decorated


def range_options(command: _Command) -> _Command:
    """As `size_options`, where a size may also be a range."""
    decorated: _Command = _range_option(_input_option(_value_option(selection_options(command))))
    return decorated


def run_options(
    run_help: str = "Hold the result against the original in its runtime, before writing it.",
    data: Callable[[Any], Any] | None = None,
) -> Callable[[Any], Any]:
    """Adds `run`, `data`, `atol` and `rtol`, for a command that compares two models' numbers."""
    tolerance = partial(click.option, type=click.FloatRange(0), show_default=True, metavar="X")
    options = (
        tolerance("--rtol", default=1e-3, help="And by this share of its largest magnitude."),
        tolerance("--atol", default=1e-4, help="In --run, an output may differ by this much."),
        data or data_option(),
        click.option("--run", is_flag=True, help=run_help),
    )
    return partial(reduce, lambda command, option: option(command), options)
