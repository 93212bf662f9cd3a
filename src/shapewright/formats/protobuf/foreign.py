"""Steps over each Any, in text or JSON, whose type the schemas lack: its fields cannot be read."""

import json
import re
from typing import Any

from shapewright import schemas
from shapewright.formats.protobuf.literals import short_literal_lines

# A string that is left open ends with its line, or each quote in it would start a new search.
_STRING_OR_COMMENT = r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?|#.*"""
_TYPE_URL = r"\[\s*(?P<url>[\w.-]+/[\w./-]+)\s*\]\s*(?::\s*)?[{<]"
_TOKEN = re.compile(rf"{_STRING_OR_COMMENT}|{_TYPE_URL}|(?P<open>[{{<])|(?P<close>[}}>])")


def strip_text(text: str) -> tuple[str, list[str]]:
    """The text without such contents, on the same lines, and the types that were left out."""
    if not re.search(_TYPE_URL, text):
        return text, []
    text = "\n".join(short_literal_lines(text))
    pieces: list[str] = []
    urls: list[str] = []
    copied = start = depth = 0
    for token in _TOKEN.finditer(text):
        if not depth:
            if token["url"] and not _is_known(token["url"]):
                urls.append(token["url"])
                start, depth = token.start(), 1
        elif token["url"] or token["open"]:
            depth += 1
        elif token["close"] and not (depth := depth - 1):
            lines = "\n" * text.count("\n", start, token.end())
            pieces += text[copied:start], f'type_url: "{urls[-1]}"{lines}'
            copied = token.end()
    return "".join([*pieces, text[copied:]]), urls


def strip_json(text: str) -> tuple[str, list[str]]:
    urls: list[str] = []

    def strip(fields: dict[str, Any]) -> dict[str, Any]:
        url = fields.get("@type")
        if not isinstance(url, str) or _is_known(url):
            return fields
        urls.append(url)
        return {}

    if '"@type"' not in text:
        return text, []
    stripped = json.loads(text, object_hook=strip)
    return json.dumps(stripped) if urls else text, urls


def _is_known(url: str) -> bool:
    try:
        schemas.POOL.FindMessageTypeByName(url.rpartition("/")[2])
    except KeyError:
        return False
    return True
