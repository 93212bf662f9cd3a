"""`shapewright.convert`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from shapewright import files, schemas
from shapewright.errors import ReadError
from shapewright.formats.protobuf.roots import GRAPH_DEF, META_GRAPH
from shapewright.formats.protobuf.targets import promised_kind

if TYPE_CHECKING:
    from shapewright.api.feeds import Data
    from shapewright.api.sources import Names, Source
    from shapewright.result.edit import Edit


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
        write_model(files.load(model), output)
        return None
    from shapewright.api.edit import make_functional
    from shapewright.api.sources import Opened

    opened = Opened(model, outputs=outputs, signature=signature, tags=tags)
    return make_functional(opened, output, run, data, (atol, rtol))


def write_model(document: files.Document, output: str | PathLike[str]) -> None:
    message = document.message
    if document.kind == GRAPH_DEF.kind and promised_kind(output) == META_GRAPH.kind:
        from shapewright.engine.inputs import Selection
        from shapewright.formats.tensorflow.contexts import add_collections, contexts_of
        from shapewright.formats.tensorflow.reader import read_graph

        message = schemas.message_class(META_GRAPH.kind)()
        message.graph_def.CopyFrom(document.message)
        add_collections(message, contexts_of(read_graph(document, Selection()).tree))
    files.write(document, message, output)
