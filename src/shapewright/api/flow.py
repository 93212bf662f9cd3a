"""`flow` and `contexts`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapewright.api.sources import Names, Opened, Options, Source, make_selection
from shapewright.errors import ReadError
from shapewright.formats.loading import load
from shapewright.result.flow import Flow

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.messages.tensorflow import ControlFlowContextDef


def flow(model: Source, **options: Unpack[Options]) -> Flow:
    """Gives the tree of branches and loops. It takes the keywords of `infer`."""
    return Flow(Opened(model, **options).infer())


def contexts(model: Source, *, tags: Names | None = None) -> tuple[ControlFlowContextDef, ...]:
    """Rebuilds the cond and while contexts of a TensorFlow 1 graph, nested as they were.

    Raises:
        ReadError: The model cannot be read, or is no TensorFlow model.
    """
    from shapewright.formats.protobuf.document import Document
    from shapewright.formats.tensorflow.contexts import contexts_of
    from shapewright.formats.tensorflow.reader import read_graph

    if not isinstance(file := load(model), Document):
        raise ReadError(f"{file.name} is no TensorFlow graph.")
    return tuple(contexts_of(read_graph(file, make_selection(None, tags, None)).tree))
