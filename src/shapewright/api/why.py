"""`why`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shapewright.api.sources import Opened, Options, Source
from shapewright.result.why import Why, explain_origin

if TYPE_CHECKING:
    from typing_extensions import Unpack


def why(model: Source, name: str, **options: Unpack[Options]) -> Why:
    """Traces each dim of a tensor back to the inputs, through the nodes that changed it.

    For a node's name, it traces the outputs and inputs. It takes the keywords of `infer`.

    Raises:
        ReadError: The model cannot be read, or has nothing of that name.
    """
    return explain_origin(Opened(model, **options).infer(), name)
