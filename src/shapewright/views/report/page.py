"""Puts the page's source files and its data into one file."""

from __future__ import annotations

import json
from base64 import b64encode
from hashlib import sha256
from html import escape
from pathlib import Path
from string import Template
from typing import Any

_SCRIPTS = (
    *("dom", "names", "formulas", "ranges", "graph", "trial", "verdict", "shapes", "costs"),
    *("view", "ranking", "layout", "boxes", "drawing", "camera", "diagram"),
    *("fields", "cards", "regions", "overview", "search", "trail", "details", "address", "page"),
)
_STYLES = ("page", "panel", "diagram")


def page_html(data: dict[str, Any]) -> str:
    script = "\n".join(['"use strict";', *(_source(f"scripts/{name}.js") for name in _SCRIPTS)])
    style = "\n".join(_source(f"styles/{name}.css") for name in _STYLES)
    return Template(_source("page.html")).substitute(
        title=escape(data["title"]),
        # Nothing but this very script and style may run or load, whatever a name holds.
        policy=f"default-src 'none'; script-src '{_hash(script)}'; style-src '{_hash(style)}'",
        style=style,
        script=script,
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _source(name: str) -> str:
    return (Path(__file__).parent / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return "sha256-" + b64encode(sha256(text.encode()).digest()).decode()
