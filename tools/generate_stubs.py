"""Writes the stubs of the message classes, which exist only at run time.

Usage: generate_stubs.py TARGET_FOLDER
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shapewright import schemas
from shapewright.messages import FieldDescriptor, _classes
from shapewright.messages._accessors import READERS, WRITERS, accessors
from shapewright.messages._descriptors import describe

HEADER = """\
# Generated from {}.proto by `make schemas`.
import builtins as _b
import typing as _t
from shapewright import messages as _m
from shapewright.messages._values import Enum as _Enum
from shapewright.messages._wire import Data as _Data
_D = _t.TypeVar("_D")"""
SCALARS = {"STRING": "str", "BYTES": "bytes", "BOOL": "bool", "FLOAT": "float", "DOUBLE": "float"}
GENERICS = {"Mapping": "_t.Mapping", "Iterable": "_t.Iterable", "Union": "_t.Union"}


def path_of(raw: Any) -> str:
    return _classes.location(raw)["qualname"]


def type_names(field: FieldDescriptor) -> dict[str, str]:
    """What the letters in an accessor's signature stand for."""
    if field.is_map_field():
        key, value = field._entry
        return type_names(value) | {"K": type_names(key)["T"]}
    raw = field._raw.message_type or field._raw.enum_type
    if raw is None:
        return dict.fromkeys("TI", SCALARS.get(field.get_type(), "int"))
    if raw.file is not field._raw.containing_type.file:
        return {"T": "_m.Message", "I": "_m.Message", "B": "_m.Builder"}
    name = path_of(raw)
    other = f"{name}.Builder" if field._raw.message_type else "int"
    return {"T": name, "I": f"{name} | {other}", "B": other}


def filled(text: str, field: FieldDescriptor, **more: str) -> str:
    names = type_names(field) | GENERICS | more
    text = re.sub(r"\b[A-Z]\w*", lambda word: names[word[0]], text)
    # A field may be called `list` or `bytes`, and would then hide the type.
    return re.sub(r"(?<![\w.])(int|str|bytes|bool|float|tuple)\b(?!:)", r"_b.\1", text)


def body(full_name: str) -> str:
    doc = schemas.documentation(full_name)
    return f"\n    {doc!r}" if doc else " ..."


def methods(found: Iterator[tuple], builder: str) -> Iterator[str]:
    for name, field, row in found:
        for signature in row.signatures:
            if len(row.signatures) > 1:
                yield "@_t.overload"
            rest = filled(signature, field, S=builder)[1:]
            comma = "" if rest.startswith(")") else ", "
            yield f"def {name}(self{comma}{rest}:{body(field.get_full_name())}"


def whole_type(field: FieldDescriptor, going_in: bool) -> str:
    forms = (
        ("Mapping[K, I]", "Iterable[I]", "I")
        if going_in
        else ("Mapping[K, T]", "tuple[T, ...]", "T")
    )
    return filled(forms[0 if field.is_map_field() else 1 if field.is_repeated() else 2], field)


def block(head: str, lines: Iterator[str] | list[str]) -> list[str]:
    inner = ["    " + line for text in lines for line in text.split("\n")]
    return [f"class {head}:", *(inner or ["    ..."])]


def enum(name: str, members: dict[str, int]) -> list[str]:
    return block(f"{name}(_Enum)", [f"{member} = {number}" for member, number in members.items()])


def enums(raws: Any) -> list[str]:
    return [line for raw in raws for line in enum(raw.name, {v.name: v.number for v in raw.values})]


def message(raw: Any, readers: list[str]) -> list[str]:
    """The class. What it shares with its builder goes into `readers`, as a class of its own."""
    descriptor, path, taken = describe(raw), path_of(raw), set(_classes.reserved_names())
    fields, oneofs = descriptor.get_fields(), descriptor.get_oneofs()
    builder, reader = f"{path}.Builder", "_" + path.replace(".", "_")
    shared = [*methods(accessors(fields, READERS, taken), builder)]
    writers = [*methods(accessors(fields, WRITERS, taken), builder)]
    names = tuple(map(_classes.property_name, fields))
    own = [repr(doc)] if (doc := schemas.documentation(raw.full_name)) else []
    for name, field in zip(names, fields, strict=True):
        shared += [
            "@property",
            f"def {name}(self) -> {whole_type(field, False)}:{body(field.get_full_name())}",
        ]
        own.append(f"{field.get_name().upper()}_FIELD_NUMBER: _t.ClassVar[_b.int]")
    for oneof in oneofs:
        case = _classes.case_name(oneof)
        own += enum(case, _classes.case_members(oneof))
        shared.append(f"def get_{oneof.get_name()}_case(self) -> {path}.{case}: ...")
        if f"clear_{oneof.get_name()}" not in taken:
            writers.append(f"def clear_{oneof.get_name()}(self) -> {builder}: ...")
    readers += block(reader, shared)
    own += enums(raw.enum_types)
    for nested in raw.nested_types:
        own += [] if nested.GetOptions().map_entry else message(nested, readers)
    writers += [
        f"def {name}(self) -> {path}: ..."
        for name in ("build", "build_partial", "get_default_instance_for_type")
    ]
    writers.append(
        f"def merge_from(self, other: {path} | {builder} | _Data) -> {builder}: ..."
        "  # type: ignore[override]"
    )
    keywords = [
        f"{n}: {whole_type(f, True)} | None = ..." for n, f in zip(names, fields, strict=True)
    ]
    own += [
        *block(f"Builder({reader}, _m.Builder)", writers),
        f"__match_args__ = {names!r}",
        f"def __new__(cls{', '.join([', *', *keywords]) if keywords else ''}) -> {path}: ...",
        "@classmethod",
        f"def new_builder(cls, prototype: {path} = ...) -> {builder}: ...",
        *(f"def {name}(self) -> {builder}: ..." for name in ("to_builder", "new_builder_for_type")),
    ]
    return block(f"{raw.name}({reader}, _m.Message)", own)


def stub(package: str) -> str:
    file, readers = schemas.file_descriptor(package), []
    classes = [
        line for raw in file.message_types_by_name.values() for line in message(raw, readers)
    ]
    lines = [HEADER.format(package), *enums(file.enum_types_by_name.values()), *readers, *classes]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for package in ("onnx", "tensorflow"):
        Path(sys.argv[1], f"{package}.pyi").write_text(stub(package))
