"""One choice of signature, tags and outputs for several models, of which not all have them."""

from __future__ import annotations

from contextlib import suppress

from shapewright.api.sources import Opened
from shapewright.engine.inputs import Selection
from shapewright.errors import ReadError, listed
from shapewright.graph.nodes import Model


def selected(opened: Opened, selection: Selection) -> Model:
    """As far as the file has such parts. One that lacks a chosen output keeps its own."""
    signatures = opened.model.details.get("signatures", ())
    if selection.signature and selection.signature not in signatures:
        if signatures[1:]:
            raise ReadError(
                f"{opened.document.name} has no signature named {selection.signature!r}. "
                f"The signatures are: {listed(signatures)}."
            )
        selection = selection._replace(signature=None)
    if "tags" not in opened.model.details:
        selection = selection._replace(tags=None)
    if selection.outputs:
        with suppress(ReadError):
            return opened.format.read(opened.document, selection)
    selection = selection._replace(outputs=None)
    return opened.format.read(opened.document, selection) if any(selection) else opened.model
