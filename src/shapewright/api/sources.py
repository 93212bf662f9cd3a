"""Opens a model of any format, and checks the sizes and values given with it."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, TypedDict

from shapewright.algebra import Symbol
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, Selection, without_patterns
from shapewright.errors import ModelError, ReadError
from shapewright.formats.dispatch import format_of
from shapewright.formats.loading import load
from shapewright.graph.names import matching
from shapewright.graph.nodes import HIDDEN, Model

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from shapewright.analysis.serving import Serving
    from shapewright.edits.editor import ModelEditor
    from shapewright.files.model_file import ModelFile

Source: TypeAlias = "str | PathLike[str] | bytes | Message"
Dims: TypeAlias = Mapping[str, SupportsIndex | str | None]
Ranges: TypeAlias = Mapping[str, SupportsIndex | str | tuple[SupportsIndex, ...] | range]
Inputs: TypeAlias = Mapping[str, Sequence[SupportsIndex | str | None]]
Names: TypeAlias = str | Iterable[str]
Values: TypeAlias = Mapping[str, float | Iterable[float]]


class OtherOptions(TypedDict, total=False):
    """The keywords of `infer` other than `dims`."""

    inputs: Inputs | None
    values: Values | None
    outputs: Names | None
    signature: str | None
    tags: Names | None


class Options(OtherOptions, total=False):
    """The keywords of `infer`, which every task takes."""

    dims: Dims | None


class Opened:
    """A model that has been read, with what the user gave for its inputs."""

    def __init__(
        self,
        model: Source,
        *,
        dims: Dims | None = None,
        inputs: Inputs | None = None,
        values: Values | None = None,
        outputs: Names | None = None,
        signature: str | None = None,
        tags: Names | None = None,
    ) -> None:
        request = make_request(dims, inputs, values)
        named = [*request.inputs, *request.values]
        self.selection = make_selection(signature, tags, outputs)._replace(inputs=named)
        self.document = load(model)
        self.format = format_of(self.document)
        self.model = _checked(self.format.read(self.document, self.selection), self.document)
        self.request = without_patterns(self.model, request)
        _require_shape(self.model, request)

    def infer(self) -> Inference:
        request = self.request
        if not (request.dims or request.relations or request.inputs or request.values):
            return infer_model(self.model, request)
        from shapewright.analysis.given import infer_given

        return infer_given(self.model, request)

    def serving(self) -> Serving:
        if (serving := self.format.serving()) is None:
            raise ModelError(f"Triton and trtexec take no {self.model.format} model.")
        return serving

    def editor(self) -> ModelEditor:
        selection = self.selection._replace(inputs=[*self.model.inputs])
        return self.format.editor(self.document, selection)


def _checked(model: Model, document: ModelFile) -> Model:
    for name in (*model.inputs, *model.outputs.values()):
        if name[:1] in ("", HIDDEN):
            raise ReadError(
                f"{document.name} has an input or output named {name!r}. Export it again."
            )
    return model


def _require_shape(model: Model, request: Request) -> None:
    """`--input image` would read as a vector whose length is named `image`."""
    for name in (dims[0] for typed, dims in request.inputs.items() if not typed and len(dims) == 1):
        declared = model.inputs.get(model.aliases.get(str(name), str(name)))
        if declared and len(declared.dims or ()) > 1:
            raise ReadError(f"Give a shape for {name}, as in --input {name}=1,3,224,224.")


def split_ranges(dims: Ranges | None, most: int) -> tuple[dict[str, Any], dict[str, list[int]]]:
    """The `dims` to infer with, where None marks a range, and the up to `most` numbers of each."""
    single: dict[str, Any] = {}
    ranges = {}
    for name, given in (dims or {}).items():
        if isinstance(given, range) and given.step != 1:
            raise ReadError(f"The range of {name} cannot have a step. Give its two ends.")
        ends = (given.start, given.stop - 1) if isinstance(given, range) else given
        if not isinstance(ends, tuple | list):
            single[name] = ends
            continue
        single[name] = None
        ranges[name] = numbers = [_whole(name, end) for end in ends]
        if not 2 <= len(numbers) <= most or numbers != sorted(numbers) or numbers[0] < 0:
            form = "LOW..HIGH" if most == 2 else "LOW..HIGH or LOW..USUAL..HIGH"
            raise ReadError(f"The range of {name} must rise from 0 or more, as {form}.")
    return single, ranges


def named_ranges(inference: Inference, ranges: Mapping[str, list[int]]) -> dict[str, list[int]]:
    """With each free size that a pattern matches under its own name. A name counts for more."""
    free = {n: size for n, size in inference.bound.names.items() if isinstance(size, Symbol)}
    own = {free.get(typed) for typed in ranges}
    named: dict[str, list[int]] = {}
    for typed, ends in ranges.items():
        if typed not in free and typed in inference.scope.environment.origins:
            raise ReadError(f"{typed} is no size of an input, so it takes no range.")
        found = [] if typed in free else [free[name] for name in matching(typed, free)]
        named |= {size.name: ends for size in found if size not in own} if found else {typed: ends}
    return named


def make_selection(signature: str | None, tags: Names | None, outputs: Names | None) -> Selection:
    return Selection(signature, as_list(tags), as_list(outputs))


def as_list(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else [*(names or ())]


def make_request(dims: Dims | None, inputs: Inputs | None, values: Values | None) -> Request:
    sizes = (dims or {}).items()
    return Request(
        {name: _whole(name, n) for name, n in sizes if not isinstance(n, str | None)},
        {name: _shape(name, shape) for name, shape in (inputs or {}).items()},
        {name: _numbers(name, value) for name, value in (values or {}).items()},
        {name: text for name, text in sizes if isinstance(text, str)},
        [name for name, size in sizes if size is None],
    )


def _whole(name: str, size: Any) -> int:
    try:
        return operator.index(size)
    except TypeError:
        shown = "an array" if getattr(size, "ndim", 0) else f"the size {size!r}"
        raise ReadError(f"{name} is given {shown}, which is no whole number.") from None


def _shape(name: str, shape: Any) -> list[int | str | None]:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise ReadError(f"The shape of {name} must be a list, such as [1, 3, 'height', None].")
    dims = [dim if dim is None or isinstance(dim, str) else _whole(name, dim) for dim in shape]
    return [None if dim in (-1, "?") else dim for dim in dims]


def _numbers(name: str, value: Any) -> list[Any]:
    plain = value.tolist() if hasattr(value, "tolist") else value
    items = list(plain) if isinstance(plain, list | tuple | range) else [plain]
    if not all(isinstance(item, Real) for item in items):
        raise ReadError(f"The value of {name} must be a number, a boolean or a flat list of them.")
    return items
