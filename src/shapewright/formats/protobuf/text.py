"""Reads a model in protobuf's text or JSON form."""

import re
from typing import IO

from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError, EncodeError

from shapewright import schemas
from shapewright.errors import ReadError
from shapewright.files.refusals import TOO_DEEP
from shapewright.formats.protobuf import diagnosis, foreign
from shapewright.formats.protobuf.document import Encoding
from shapewright.formats.protobuf.literals import short_literal_lines
from shapewright.formats.protobuf.roots import ROOTS
from shapewright.schemas.wire import read_at

MAX_TEXT_BYTES = 256 * 2**20
"""Text cannot be skimmed: all of it is held in memory, several times over."""

# The first line that starts with a word or a brace; comments do not.
_FIRST_KEY = re.compile(r'^[ \t\r]*(?:(\{)\s*"?|(?=\w))(\w*)', re.MULTILINE)
_LONGEST_DETAIL = 160


def parse(stream: IO[bytes], size: int, head: bytes) -> tuple[schemas.Proto, Encoding, list[str]]:
    """The message, its form, and the types of the Anys whose contents could not be read."""
    if size > MAX_TEXT_BYTES:
        raise ReadError(
            f"is text of over {MAX_TEXT_BYTES >> 20} MiB, which is the limit. "
            "Save the model in binary form."
        )
    try:
        text = re.sub(r"\r\n?", "\n", read_at(stream, 0, size).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"is text, but not UTF-8 (see line {line}). Save it as UTF-8."
        raise ReadError(diagnosis.by_signature(head) or cause) from None

    start = _FIRST_KEY.search(text)
    encoding: Encoding = "json" if start and start[1] else "text"
    first_key = start[2] if start else ""
    message = _empty_root(first_key, text)
    if message is None:
        raise ReadError(diagnosis.of_text(head, encoding))
    try:
        text, unread = (foreign.strip_json if encoding == "json" else foreign.strip_text)(text)
        return parse_into(message, text, encoding), encoding, unread
    except (text_format.ParseError, json_format.ParseError, ValueError) as error:
        raise ReadError(diagnosis.by_signature(head) or _explain(error)) from None


def _empty_root(first_key: str, text: str) -> schemas.Proto | None:
    if first_key == "version" and not re.search(r"\bnode\b", text):
        return None  # An old GraphDef may start so, but so do many files of settings.
    for root in ROOTS:
        message = schemas.message_class(root.kind)()
        if any(first_key in (field.name, field.json_name) for field in message.DESCRIPTOR.fields):
            return message
    return None


def parse_into(message: schemas.Proto, text: str, encoding: Encoding) -> schemas.Proto:
    if encoding == "json":
        json_format.Parse(text, message, descriptor_pool=schemas.POOL)
    else:
        lines = short_literal_lines(text)
        text_format.ParseLines(lines, message, descriptor_pool=schemas.POOL)  # type: ignore[attr-defined]
    try:
        # The text parser has no limit on depth; a binary file's must hold for every document.
        return message.FromString(message.SerializeToString())
    except (DecodeError, EncodeError):
        raise ReadError(TOO_DEEP) from None


def _explain(error: Exception) -> str:
    detail = str(error).partition("\n")[0].rstrip(".")
    if re.search(r"(?:maximum|Max) recursion depth", detail):
        return TOO_DEEP
    # The JSON parser names each field around the fault first, and then again in a path.
    detail = re.sub(r"^(?:Failed to parse \w+ field: )+(?=.* at )", "", detail)
    if len(detail) > _LONGEST_DETAIL:  # The parser quotes the line, which may be a whole tensor.
        detail = f"{detail[: _LONGEST_DETAIL // 2]} ... {detail[-_LONGEST_DETAIL // 2 :]}"
    return f"does not parse: {detail}. Fix it there or, if it is truncated, export it again."
