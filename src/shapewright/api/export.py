"""`export`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeVar

from shapewright.analysis.serving import NeedsEditError
from shapewright.api import triton, trtexec
from shapewright.api.profiles import by_size, profile, three_ends
from shapewright.api.refusals import require_runs
from shapewright.api.sources import (
    Opened,
    OtherOptions,
    Ranges,
    Source,
    make_request,
    named_ranges,
    split_ranges,
)
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import resolve_input
from shapewright.errors import ExplainedError, ReadError
from shapewright.views.text import printable

if TYPE_CHECKING:
    from typing_extensions import Unpack

_T = TypeVar("_T")


def export(
    model: Source,
    target: Literal["trtexec", "triton"],
    *,
    dims: Ranges | None = None,
    **options: Unpack[OtherOptions],
) -> str:
    """Gives trtexec's shape flags, or Triton's `config.pbtxt`.

    A size in `dims` is a number, `(least, most)` or `(least, usual, most)`. The other keywords are
    those of `infer`.

    Raises:
        ReadError: The model cannot be read, or trtexec needs a size that was not given.
        ModelError: An end of a range does not run, the options describe another model than the
            file, or the target cannot express the model.
    """
    if target not in ("trtexec", "triton"):
        raise ReadError(f"The target must be 'trtexec' or 'triton', not {target!r}.")
    numbers, ranges = split_ranges(dims, most=3)
    given = make_request(numbers, None, None)
    numbers = dict(given.dims)
    opened = Opened(model, **options)
    opened.serving()
    opened.request = opened.request._replace(ranged=given.ranged)
    file = opened.infer()
    values = trtexec.take_values(file, numbers, ranges)
    opened.request = opened.request._replace(dims=numbers, relations=given.relations)
    general = opened.infer() if numbers or given.relations else file
    try:
        for reason in _differences(opened, general):
            raise NeedsEditError(reason)
        sizes = by_size(require_runs(general), named_ranges(general, ranges))
        ends = three_ends(general, sizes)
        profiles = [profile(general, _column(ends, at), _column(values, at)) for at in range(3)]
        _require_tied(profiles)
        if target == "triton":
            return triton.config(opened, general, sizes)
        return trtexec.flags(opened, general, profiles)
    except NeedsEditError as error:
        lines = f"{error}.", "This writes a file that fits; export that one:", _set_command(opened)
        raise ExplainedError(map(printable, lines)) from None


def _column(ends: Mapping[str, Sequence[_T]], at: int) -> dict[str, _T]:
    return {name: own[at] for name, own in ends.items()}


def _differences(opened: Opened, general: Inference) -> Iterator[str]:
    """The target loads the file, whatever the options say of it."""
    own = set(opened.serving().outputs_of_file(general))
    for name in (name for name in general.outputs if name not in own):
        yield f"{name} is not an output of the file"
    for name, declared in general.bound.declared.items():
        dims = general.bound.tensors[name].dims or ()
        for axis, (old, new) in enumerate(zip(declared.dims or (), dims, strict=False)):
            if isinstance(old, int) and not isinstance(new, int):
                yield f"The file fixes axis {axis} of {name} at {old}"


def _require_tied(profiles: Sequence[Inference]) -> None:
    """Runtimes take the dims that share a name in the file to be equal."""
    for each in profiles:
        seen: dict[str, tuple[str, object]] = {}
        for name, declared in each.bound.declared.items():
            dims = each.bound.tensors[name].dims or ()
            for old, new in zip(declared.dims or (), dims, strict=False):
                other, size = (
                    seen.setdefault(old, (name, new)) if isinstance(old, str) else ("", new)
                )
                if size != new:
                    raise NeedsEditError(
                        f"The file has one size {old}, which is given as {size} in {other} and "
                        f"as {new} in {name}"
                    )


def _set_command(opened: Opened) -> str:
    """Numbers from --dim are left out: they narrow an export, but would fix the file's sizes."""
    selection, is_onnx = opened.selection, opened.document.kind.startswith("onnx.")
    words = ["shapewright", "set", opened.document.name if opened.document.path else "MODEL"]
    for name, dims in opened.request.inputs.items():
        shape = ",".join("-1" if dim is None else str(dim) for dim in dims) or "[]"
        words += ["--input", f"{resolve_input(opened.model, name)}={shape}"]
    words += [word for name in selection.outputs or () for word in ("--outputs", name)]
    words += ["--signature", selection.signature] if selection.signature else []
    words += ["--tags", ",".join(selection.tags)] if selection.tags else []
    is_graph = opened.document.kind == "tensorflow.GraphDef"
    output = "served.onnx" if is_onnx else "served.pb" if is_graph else "served"
    return f"  {shlex.join([*words, '-o', output])}"
