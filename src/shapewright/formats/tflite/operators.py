"""What a file says of an operator: its name, its options and the subgraphs that it runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from shapewright.formats.tflite.schema import Table, members, table_class

_SUBGRAPH_ENDINGS = ("_subgraph_index", "_subgraph_indices", "called_computations", "subgraph")


def operator_name(code: Table) -> str:
    """A builtin's name in the schema, or a custom operator's own."""
    number, names = max(code.builtin_code, code.deprecated_builtin_code), members("BuiltinOperator")
    name = names[number] if 0 <= number < len(names) else f"BUILTIN_{number}"
    return printed(code.custom_code) or name if name == "CUSTOM" else name


def is_custom(code: Table) -> bool:
    number: int = max(code.builtin_code, code.deprecated_builtin_code)
    return number == members("BuiltinOperator").index("CUSTOM")


def printed(text: str) -> str:
    """Text from the file, with a mark for each byte that is no UTF-8."""
    return (
        text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")
    )


def _options_field(operator: Table) -> str:
    return "builtin_options2" if operator.builtin_options2 else "builtin_options"


def options_of(operator: Table) -> dict[str, Any]:
    options = getattr(operator, _options_field(operator))
    return {name: getattr(options, name) for name in options.defaults} if options else {}


def with_options(operator: Table, **fields: Any) -> Table:
    name = _options_field(operator)
    return operator.replace(**{name: getattr(operator, name).replace(**fields)})


@cache
def _subgraph_fields(kind: str) -> list[str]:
    return [name for name in table_class(kind).defaults if name.endswith(_SUBGRAPH_ENDINGS)]


def subgraphs_of(operator: Table) -> dict[str, tuple[int, ...]]:
    """By the option that names them."""
    options = getattr(operator, _options_field(operator))
    names = _subgraph_fields(options.kind) if options and options.kind else ()
    values = ((name, getattr(options, name)) for name in names)
    return {name: value if isinstance(value, tuple) else (value,) for name, value in values}


def called_by(operator: Table) -> Iterator[int]:
    return (index for indices in subgraphs_of(operator).values() for index in indices)


def reached_from(model: Table, entries: Iterable[int]) -> set[int]:
    """These subgraphs, and all that they run."""
    pending, found = [*entries], set[int]()
    while pending:
        if (number := pending.pop()) not in found:
            found.add(number)
            pending += [n for op in model.subgraphs[number].operators for n in called_by(op)]
    return found


def with_subgraphs(operator: Table, change: Callable[[int], int]) -> Table:
    options = options_of(operator)
    changed = {
        name: tuple(map(change, old)) if isinstance(options[name], tuple) else change(old[0])
        for name, old in subgraphs_of(operator).items()
    }
    return with_options(operator, **changed) if changed else operator
