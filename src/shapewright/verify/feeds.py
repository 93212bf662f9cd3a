"""The data for a run in the real runtime: made up, or the user's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import prod
from os import PathLike
from typing import Any, TypeAlias
from zipfile import BadZipFile

import numpy as np

from shapewright.algebra import Symbol, evaluate
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import resolve_input
from shapewright.errors import ModelError, ReadError, listed

Feeds: TypeAlias = dict[str, Any]
Data: TypeAlias = "str | PathLike[str] | Mapping[str, Any]"

_MOST_ELEMENTS = 1 << 28
_INTEGERS = ((0, 1), (1, 1), (0, 0))  # ranges that serve as ids, masks and lengths


def made_up(inference: Inference, sample: Mapping[str, int], seed: int = 0) -> Iterator[Feeds]:
    """Feeds at these sizes, of which the first that the runtime takes will do."""
    random = np.random.default_rng(seed)
    tensors = {name: inference.frame[name] for name in inference.inputs}
    has_integers = any("int" in (x.dtype or "") and x.values is None for x in tensors.values())
    for low, high in _INTEGERS[: None if has_integers else 1]:
        feeds = {}
        for name, x in tensors.items():
            if (
                x.dims is None
                or x.dtype is None
                or not (x.dtype == "string" or hasattr(np, x.dtype + "_" * (x.dtype == "bool")))
            ):
                raise ModelError(f"No data can be made up for {name}. Give --input or --data.")
            shape = [evaluate(size, sample) for size in x.dims]
            if prod(shape) > _MOST_ELEMENTS:
                raise ModelError(f"{name} is too large to make up data for: {shape}.")
            if x.values is not None and None not in x.values:
                values = [sample[v.name] if isinstance(v, Symbol) else v for v in x.values]
                feeds[name] = np.array(values, x.dtype).reshape(shape)
            elif x.dtype == "string":
                feeds[name] = np.full(shape, "a", object)
            elif x.dtype.startswith(("float", "complex")):
                feeds[name] = np.asarray(random.uniform(0.1, 1, shape), x.dtype)
            else:
                top = 255 if x.dtype == "uint8" and low < high else high
                feeds[name] = np.asarray(random.integers(low, top + 1, shape), x.dtype)
        yield feeds


def read_feeds(data: Data, inference: Inference, *, is_strict: bool = True) -> Feeds:
    """By the inputs' own names, and in their dtypes. A pinned input needs no data.

    Unless it `is_strict`, arrays for other inputs are left aside.
    """
    known = {*inference.model.inputs, *inference.model.defaults, *inference.model.aliases}
    idle = inference.model.idle_inputs
    given = read_arrays(data).items()
    arrays = {n: x for n, x in given if n in known or (is_strict and n not in idle)}
    feeds = {resolve_input(inference.model, name): np.asarray(x) for name, x in arrays.items()}
    for name, x in inference.bound.tensors.items():
        if x.is_constant:
            feeds[name] = np.reshape(x.elements(), x.fixed_shape)
        if name in feeds and x.dtype and (x.dtype == "string" or hasattr(np, x.dtype)):
            feeds[name] = feeds[name].astype(object if x.dtype == "string" else x.dtype)
    if missing := [name for name in inference.inputs if name not in feeds]:
        raise ReadError(f"The data lacks the inputs {listed(missing)}.")
    return feeds


def read_arrays(path: Data) -> Mapping[str, Any]:
    if isinstance(path, Mapping):
        return path
    try:
        with np.load(path) as archive:
            return dict(archive)
    except OSError as error:
        raise ReadError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, TypeError, EOFError, BadZipFile):
        raise ReadError(
            f"{path} is no .npz file of plain arrays. Write it with numpy.savez."
        ) from None


def sizes_fed(inference: Inference, feeds: Feeds) -> dict[str, int]:
    """The free sizes, and the values of small inputs, that the feeds give."""
    sample = {}
    for name in inference.inputs:
        x, array = inference.frame[name], feeds[name]
        pairs = [*zip(x.dims or (), array.shape, strict=False)]
        pairs += zip(x.values or (), array.flat, strict=False)
        sample.update({size.name: int(n) for size, n in pairs if isinstance(size, Symbol)})
    return sample
