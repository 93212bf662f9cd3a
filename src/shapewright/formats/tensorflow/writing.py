"""Writes a TensorFlow model in the container that the target's name asks for."""

from os import PathLike

from shapewright import schemas
from shapewright.engine.inputs import Selection
from shapewright.formats.protobuf.document import Document
from shapewright.formats.protobuf.roots import GRAPH_DEF, META_GRAPH
from shapewright.formats.protobuf.writing import write
from shapewright.formats.targets import promised_kind


def write_model(document: Document, target: str | PathLike[str]) -> None:
    message = document.message
    if document.kind == GRAPH_DEF.kind and promised_kind(target) == META_GRAPH.kind:
        from shapewright.formats.tensorflow.contexts import add_collections, contexts_of
        from shapewright.formats.tensorflow.reader import read_graph

        message = schemas.message_class(META_GRAPH.kind)()
        message.graph_def.CopyFrom(document.message)
        add_collections(message, contexts_of(read_graph(document, Selection()).tree))
    write(document, message, target)
