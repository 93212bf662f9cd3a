"""`shapewright.convert`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from shapewright.errors import ReadError
from shapewright.formats.dispatch import format_of
from shapewright.formats.loading import load

if TYPE_CHECKING:
    from shapewright.api.sources import Names, Source
    from shapewright.result.edit import Edit
    from shapewright.verify.feeds import Data


def convert(
    model: Source,
    output: str | PathLike[str],
    *,
    functional: bool = False,
    outputs: Names | None = None,
    signature: str | None = None,
    tags: Names | None = None,
    run: bool = False,
    data: Data | None = None,
    atol: float = 1e-4,
    rtol: float = 1e-3,
) -> Edit | None:
    """Writes the model as binary, text or JSON, by the extension of `output`, losing nothing.

    An existing file is replaced only if it is a model, or empty. `-` is standard output.
    A GraphDef written to `.meta` becomes a MetaGraph, with its control flow contexts rebuilt.
    With `functional`, TensorFlow 1's branches and loops become If, Case and While. It then takes
    the other keywords as `set_shapes` does, and gives what it changed.

    Raises:
        ReadError: The model cannot be read.
        ModelError: The conversion is refused. Nothing has been written.
        OSError: `output` cannot be written.
    """
    if not functional:
        if outputs or signature or tags or run or data is not None:
            raise ReadError("Without --functional, convert changes nothing and takes no options.")
        file = load(model)
        format_of(file).write(file, output)
        return None
    from shapewright.api.edit import make_functional
    from shapewright.api.sources import Opened

    opened = Opened(model, outputs=outputs, signature=signature, tags=tags)
    return make_functional(opened, output, run, data, (atol, rtol))
