"""Writes TFLite's operators, element types and table layouts, from the installed ai-edge-litert.

Usage: generate_tflite_schema.py FOLDER
"""

import inspect
import json
import re
import sys
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as generated

CODES = {
    "Bool": "?",
    "Int8": "b",
    "Uint8": "B",
    "Int16": "h",
    "Uint16": "H",
    "Int32": "i",
    "Uint32": "I",
    "Int64": "q",
    "Uint64": "Q",
    "Float32": "f",
    "Float64": "d",
}


def members(enum: type) -> list[str]:
    by_code = {code: name for name, code in vars(enum).items() if not name.startswith("_")}
    return [by_code[code] for code in range(len(by_code))]


def field_of(table: str, accessor: str, source: str) -> list[Any]:
    """Its name, slot, type and default. The package has no .fbs file, so accessors are read."""
    own = accessor[0].lower() + accessor[1:]
    unpacker = getattr(generated, table + "T")
    if "_tab.Union(" in source:
        kind = (
            "|" + re.search(rf"self\.{own} = (\w+)Creator", inspect.getsource(unpacker._UnPack))[1]
        )
    elif "_tab.String(" in source:
        kind = "s"
    elif inner := re.search(r"obj = (\w+)\(\)", source):
        kind = inner[1]
    else:
        kind = CODES[re.search(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", source)[1]]
    kind = "[" + kind if "_tab.Vector(" in source else kind
    slot = int(re.search(r"_tab\.Offset\((\d+)\)", source)[1]) // 2 - 2
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", accessor).lower()
    return [name, slot, kind, getattr(unpacker(), own)]


def layout_of(table: str) -> list[Any]:
    """The number of slots, with those of deprecated fields, and the fields."""
    start = inspect.getsource(getattr(generated, table + "Start"))
    accessors = (name[0].upper() + name[1:] for name in vars(getattr(generated, table + "T")()))
    reader = getattr(generated, table)
    fields = [field_of(table, name, inspect.getsource(getattr(reader, name))) for name in accessors]
    return [int(re.search(r"StartObject\((\d+)\)", start)[1]), fields]


def schema_text() -> str:
    """A row for each enum and table: its name, and JSON."""
    names = vars(generated)
    tables = {name: layout_of(name) for name in sorted(names) if name + "T" in names}
    unions = {kind[1:] for _, own in tables.values() for _, _, kind, _ in own if kind[0] == "|"}
    enums = {
        name: members(names[name]) for name in ("BuiltinOperator", "TensorType", *sorted(unions))
    }
    rows = {**enums, **tables}
    return "".join(
        f"{name} {json.dumps(row, separators=(',', ':'))}\n" for name, row in rows.items()
    )


if __name__ == "__main__":
    Path(sys.argv[1], "schema.txt").write_text(schema_text())
