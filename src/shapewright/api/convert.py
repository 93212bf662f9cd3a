"""`shapewright.convert`."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING

from shapewright import files, schemas
from shapewright.files.roots import GRAPH_DEF, META_GRAPH
from shapewright.files.targets import promised_kind

if TYPE_CHECKING:
    from shapewright.api.sources import Source


def convert(model: Source, output: str | PathLike[str]) -> None:
    """Writes the model as binary, text or JSON, by the extension of `output`, losing nothing.

    A GraphDef written to `.meta` becomes a MetaGraph, with its control flow contexts rebuilt.
    Raises ReadError if the model cannot be read, ModelError if the conversion is refused, and
    OSError if `output` cannot be written.
    """
    document = files.load(model)
    message = document.message
    if document.kind == GRAPH_DEF.kind and promised_kind(output) == META_GRAPH.kind:
        from shapewright.engine.inputs import Selection
        from shapewright.tensorflow.contexts import add_collections, contexts_of
        from shapewright.tensorflow.reader import read_graph

        message = schemas.message_class(META_GRAPH.kind)()
        message.graph_def.CopyFrom(document.message)
        add_collections(message, contexts_of(read_graph(document, Selection()).tree))
    files.write(document, message, output)
