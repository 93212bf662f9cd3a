"""A model to be judged: its inputs, the sizes at which it is tried, and its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Feeds: TypeAlias = dict[str, Array]
Sizes: TypeAlias = dict[str, int]
Shape: TypeAlias = tuple[int, ...]
Format: TypeAlias = Literal["ONNX", "TensorFlow", "TFLite"]
# A file with free sizes, one at the traced sizes, and one at the second sizes for --like.
Variant: TypeAlias = Literal["free", "fixed", "second"]

BATCH = "batch"
_SUFFIXES = {"ONNX": ".onnx", "TensorFlow": ".pb", "TFLite": ".tflite"}


class Input(NamedTuple):
    """`values` is a range of integers to draw from, or the very elements. Otherwise it is noise."""

    name: str
    dims: tuple[int | str, ...]
    dtype: str = "float32"
    values: range | tuple[float, ...] | None = None

    def shape(self, sizes: Sizes) -> Shape:
        return tuple(sizes[dim] if isinstance(dim, str) else dim for dim in self.dims)

    def sample(self, sizes: Sizes, random: np.random.Generator) -> Array:
        shape = self.shape(sizes)
        if self.values is None:
            return random.standard_normal(shape).astype(self.dtype)
        if isinstance(self.values, range):
            return random.integers(self.values.start, self.values.stop, shape).astype(self.dtype)
        return np.array(self.values, self.dtype).reshape(shape)


class Span(NamedTuple):
    """Four values of one size, at all of which the source model runs."""

    smaller: int
    traced: int
    second: int
    larger: int


class Export(NamedTuple):
    exporter: Literal["torchscript", "dynamo", "keras"]
    architecture: str


class HubFile(NamedTuple):
    repository: str
    revision: str
    path: str


class WheelFile(NamedTuple):
    requirement: str
    path: str


@dataclass(frozen=True)
class Case:
    name: str
    format: Format
    origin: Export | HubFile | WheelFile
    inputs: tuple[Input, ...]
    spans: Mapping[str, Span]  # every size but the batch
    variants: tuple[Variant, ...] = ("free", "fixed", "second")
    draws: int = 10  # how many random sizes are tried

    def __str__(self) -> str:
        return f"{self.format.lower()}/{self.name}"

    def folder(self, build: Path) -> Path:
        return build / "cases" / str(self)

    def file(self, build: Path, variant: str) -> Path:
        """For a SavedModel, this is a folder."""
        return self.folder(build) / (variant + _SUFFIXES[self.format])

    def sizes(self, which: str = "traced", batch: int = 1) -> Sizes:
        return {BATCH: batch} | {name: getattr(span, which) for name, span in self.spans.items()}

    def shapes(self, sizes: Sizes) -> dict[str, Shape]:
        return {spec.name: spec.shape(sizes) for spec in self.inputs}

    def feeds(self, sizes: Sizes, seed: int = 0) -> Feeds:
        random = np.random.default_rng(seed)
        return {spec.name: spec.sample(sizes, random) for spec in self.inputs}
