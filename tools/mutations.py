"""What the fuzzer starts from, how it changes a model, and what it calls with the result.

It needs no atheris, so the tests run a seeded version of the same thing.
"""

import re
import runpy
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf import json_format, text_format
from google.protobuf.message import Message

import shapewright
from shapewright import schemas
from shapewright.algebra import symbol
from shapewright.algebra.parsing import parse_size
from shapewright.formats.loading import load
from shapewright.formats.tensorflow.signatures import operator_names
from shapewright.formats.tflite.document import LiteFile
from shapewright.formats.tflite.encoding import pieces_of
from shapewright.formats.tflite.schema import Table, members
from shapewright.schemas import Proto

ROOT = Path(__file__).resolve().parent.parent
FORMULA = b"="  # starts an input for the formula parser; no model starts so

_FORMULAS = (
    "(height + 31)//32*32",
    "max(0, min(a, 512) - b % 3)",
    "a*b if 1 <= a < 8 and not b == 2 or a != b else -a//(b + 1)",
)
_WEIGHT_BYTES = 128
_NUMBERS = (0, 1, -1, 2, -2, 3, 4, 7, 9, 65, 129, 2**31 - 1, -(2**31), 10**12, 2**63 - 1, -(2**63))
_FLOATS = (0.0, -1.0, 0.5, 1e-30, 1e30, float("inf"), float("nan"))
_ENDINGS = ("", ":0", ":1", ":output:0", ":99999999", "/x", "\x1b[2J", "{0}")


def exercise(data: bytes) -> bool:
    """Whether the input is accepted. Any exception that leaves this function is a crash."""
    if data.startswith(FORMULA):
        return str(parse_size(data[1:].decode(errors="replace"), symbol)) != "None"
    try:
        shapewright.infer(data).to_dict()
    except (shapewright.ReadError, shapewright.ModelError):
        return False
    return True


def seeds() -> Iterator[bytes]:
    """The example models in each form and without their weights, and some formulas."""
    for message in _examples():
        for part in _parts(message):
            if len(getattr(part, "raw_data", b"")) > _WEIGHT_BYTES:
                part.ClearField("raw_data")
        yield from (_encoded(message, encoding) for encoding in ("binary", "text", "json"))
    yield from _lite_examples()
    yield from (FORMULA + formula.encode() for formula in _FORMULAS)


def _examples() -> list[Proto]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, ROOT / "examples/models.py", folder], check=True)
        shapewright.convert(folder / "frozen.pb", folder / "raised.pb", functional=True)
        models = [
            load(path.read_bytes()) for path in sorted(folder.iterdir()) if path.suffix != ".tflite"
        ]
        raised = load(folder / "raised.pb").message
    return [*(model.whole(model.message) for model in models), _saved_model(raised)]


def _lite_examples() -> list[bytes]:
    """The second has metadata and size arithmetic."""
    fixed = runpy.run_path(str(ROOT / "examples/mobile.py"))["detector"]()
    with TemporaryDirectory() as name:
        path = Path(name, "free.tflite")
        shapewright.set_shapes(fixed, path, inputs={"image": ["batch", "height", "width", 3]})
        return [fixed, path.read_bytes()]


def _saved_model(graph: Proto) -> Proto:
    saved = schemas.message_class("tensorflow.SavedModel")(saved_model_schema_version=1)
    meta = saved.meta_graphs.add(graph_def=graph, meta_info_def={"tags": ["serve"]})
    signature = meta.signature_def["serving_default"]
    signature.inputs["frames"].name = "frames:0"
    signature.outputs["scores"].name = "scores:0"
    return saved


def _encoded(message: Proto, encoding: str) -> bytes:
    if encoding == "json":
        return json_format.MessageToJson(message, indent=None, sort_keys=True).encode()
    if encoding == "text":
        return text_format.MessageToString(message, as_one_line=True).encode()
    return bytes(message.SerializeToString(deterministic=True))


def with_fields_changed(data: bytes, random: Random) -> bytes | None:
    """A model that still parses, and so reaches the rules. None if `data` is no model."""
    try:
        file = load(data)
    except shapewright.ReadError:
        return None
    if isinstance(file, LiteFile):
        # The field may not hold that value, or may point outside the file.
        with suppress(shapewright.ModelError, shapewright.ReadError, struct.error):
            for _ in range(random.choice((1, 1, 2, 4))):
                file.model = _with_table_changed(file.model, random)
            return b"".join(file.blocks(pieces_of(file)))
        return None
    message = file.message
    parts = list(_parts(message))
    for part in random.choices(parts, k=random.choice((1, 1, 2, 4))):
        present = [field for field, _ in part.ListFields()]
        fields = present if present and random.random() < 0.85 else part.DESCRIPTOR.fields
        with suppress(ValueError, TypeError, IndexError):  # the field cannot hold that value
            _change(part, random.choice(fields), parts, random)
    return _encoded(message, "binary")


def _with_table_changed(table: Table, random: Random) -> Table:
    """One field of it, or more likely of a table in it."""
    if not table.layout:
        return table
    nested = [field for field in table.layout if len(field.type) > 2 and getattr(table, field.name)]
    name, _, code = random.choice(nested if nested and random.random() < 0.7 else table.layout)
    old, number = getattr(table, name), random.choice((*_NUMBERS, *range(8)))
    if isinstance(old, Table):
        new: Any = _with_table_changed(old, random)
    elif code == "s":
        new = old + random.choice(_ENDINGS)
    elif code == "[B":
        new = number.to_bytes(8, "little", signed=True) * random.randint(0, 3)
    elif type(old) is tuple:
        at = random.randrange(len(old) or 1)
        items = (
            [number] if len(code) == 2 else [_with_table_changed(x, random) for x in old[at:][:1]]
        )
        new = (*old[:at], *items * random.choice((0, 1, 1, 1, 1, 2)), *old[at + 1 :])
    elif name.endswith("builtin_code"):
        new = random.randrange(len(members("BuiltinOperator")))
    else:
        new = number if len(code) == 1 else None
    return table.replace(**{name: new})


def _parts(message: Proto) -> Iterator[Proto]:
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            if hasattr(value, "keys"):
                value = [value[key] for key in sorted(value)]  # noqa: PLW2901
            for part in [value] if isinstance(value, Message) else value:
                if isinstance(part, Message):
                    yield from _parts(part)


def _change(part: Proto, field: Any, parts: list[Proto], random: Random) -> None:
    value = getattr(part, field.name)
    if hasattr(value, "keys"):
        del value[random.choice(sorted(value))]
    elif random.random() < 0.1:
        part.ClearField(field.name)
    elif field.message_type:
        alike = [other for other in parts if other.DESCRIPTOR is field.message_type]
        content = random.choice(alike).SerializeToString() if alike else b""
        (value if isinstance(value, Message) else value.add()).ParseFromString(content)
    elif isinstance(value, int | float | str | bytes):
        setattr(part, field.name, _value(field, value, parts, random))
    else:
        at = random.randint(0, len(value))
        new = [_value(field, b"", parts, random)] * random.choice((0, 1, 1, 1, 2))
        value[:] = [*value[:at], *new, *value[at + random.randint(0, 1) :]]


def _value(field: Any, old: Any, parts: list[Proto], random: Random) -> Any:
    if field.name in ("op", "op_type"):
        return random.choice(_operators(field.name))
    if field.type == field.TYPE_STRING:
        other = random.choice(parts)
        names = [*getattr(other, "input", ()), getattr(other, "name", ""), *_FORMULAS[:1]]
        name = random.choice([name for name in names if isinstance(name, str)])
        return name + random.choice(_ENDINGS) * (random.random() < 0.2)
    if field.type == field.TYPE_BYTES:
        at = random.randrange(0, len(old) + 1, 8)
        return old[:at] + random.choice(_NUMBERS).to_bytes(8, "little", signed=True) + old[at + 8 :]
    return random.choice(
        _FLOATS if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE) else _NUMBERS
    )


@cache
def _operators(field: str) -> list[str]:
    if field == "op":
        return operator_names()
    sources = (ROOT / "src/shapewright/formats/onnx/ops").glob("*.py")
    return sorted(
        {name for path in sources for name in re.findall(r'"([A-Z]\w+)"', path.read_text())}
    )
