"""What an existing file is, which decides what may replace it."""

import re
from pathlib import Path
from typing import Literal, TypeAlias

from shapewright.errors import ModelError, ReadError
from shapewright.formats.loading import load

Kind: TypeAlias = Literal["model", "page"]

_HTML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype\s+)?html[\s>]", re.IGNORECASE)
_HEAD_BYTES = 256


def kind_of(path: Path) -> Kind | None:
    """By the content alone. A model is whatever `load` reads, in any format."""
    with path.open("rb") as stream:
        if _HTML.match(stream.read(_HEAD_BYTES)):
            return "page"
    try:
        load(path)
    except ReadError:
        return None
    return "model"


def require_replaceable(path: Path, kind: Kind) -> None:
    """Refuses an existing file, unless it is empty or of this kind. A link counts as its file."""
    if not path.exists() or not path.stat().st_size or (found := kind_of(path)) == kind:
        return
    what = f"is a {found}" if found else f"is not a {kind}"
    raise ModelError(
        f"{path} exists and {what}, so a {kind} does not replace it. "
        "Choose another name, or remove that file."
    )
