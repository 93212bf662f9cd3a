"""The methods that each kind of field gives its class. Classes and stubs are both made from it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from shapewright.messages._descriptors import FieldDescriptor


class Accessor(NamedTuple):
    name: str  # {} is the field's name
    traits: str  # all of which the field must have
    method: str  # of the base class, which takes the field first
    # For the stubs. T is a value, I one going in, B its builder, K a key and S the builder itself.
    signatures: tuple[str, ...]


def _rows(table: str) -> list[Accessor]:
    cells = ([cell.strip() for cell in row.split("|")] for row in table.strip().splitlines())
    return [Accessor(name, traits, method, tuple(rest)) for name, traits, method, *rest in cells]


READERS = _rows("""
    get_{}                 | single          | get_field                | () -> T
    has_{}                 | single presence | has_field                | () -> bool
    get_{}_bytes           | single text     | _get_bytes               | () -> bytes
    get_{}_value           | single enum     | _get_number              | () -> int
    get_{}_or_builder      | single message  | get_field                | () -> T
    get_{}                 | list            | get_repeated_field       | (index: int) -> T
    get_{}_list            | list            | get_field                | () -> tuple[T, ...]
    get_{}_count           | list            | get_repeated_field_count | () -> int
    get_{}_bytes           | list text       | _get_bytes_at            | (index: int) -> bytes
    get_{}_value           | list enum       | _get_number_at           | (index: int) -> int
    get_{}_value_list      | list enum       | _get_numbers             | () -> tuple[int, ...]
    get_{}_or_builder      | list message    | get_repeated_field       | (index: int) -> T
    get_{}_or_builder_list | list message    | get_field                | () -> tuple[T, ...]
    get_{}_map             | map             | get_field                | () -> Mapping[K, T]
    get_{}_count           | map             | get_repeated_field_count | () -> int
    contains_{}            | map             | _contains                | (key: K) -> bool
    get_{}_or_throw        | map             | _look_up                 | (key: K) -> T
    get_{}_or_default      | map             | _look_up_or | (key: K, default: _D) -> Union[T, _D]
""")

WRITERS = _rows("""
    clear_{}            |                | clear_field        | () -> S
    set_{}              | single         | set_field          | (value: I) -> S
    set_{}_bytes        | single text    | _set_bytes         | (value: bytes) -> S
    set_{}_value        | single enum    | set_field          | (value: int) -> S
    merge_{}            | single message | _merge             | (value: I) -> S
    get_{}_builder      | single message | get_field_builder  | () -> B
    set_{}              | list           | set_repeated_field | (index: int, value: I) -> S
    add_{}              | list         | _add | (value: I, /) -> S | (index: int, value: I, /) -> S
    add_all_{}          | list           | _add_all           | (values: Iterable[I]) -> S
    add_{}_bytes        | list text      | _add_bytes         | (value: bytes) -> S
    set_{}_value        | list enum      | set_repeated_field | (index: int, value: int) -> S
    add_{}_value        | list enum      | add_repeated_field | (value: int) -> S
    add_all_{}_value    | list enum      | _add_all           | (values: Iterable[int]) -> S
    remove_{}           | list           | _remove            | (index: int) -> S
    add_{}_builder      | list message   | _add_builder       | (index: int = ...) -> B
    get_{}_builder      | list message   | get_repeated_field_builder | (index: int) -> B
    get_{}_builder_list | list message   | _builders          | () -> tuple[B, ...]
    put_{}              | map            | _put_entry         | (key: K, value: I) -> S
    put_all_{}          | map            | _put_entries       | (entries: Mapping[K, I]) -> S
    remove_{}           | map            | _remove_entry      | (key: K) -> S
""")

_TRAITS = {"STRING": "text", "ENUM": "enum", "MESSAGE": "message"}


def accessors(
    fields: tuple[FieldDescriptor, ...], table: list[Accessor], taken: set[str]
) -> Iterator[tuple[str, FieldDescriptor, Accessor]]:
    """Each method's name. One that is taken, as `get_dim_value` may be, gets a trailing _."""
    for row in table:
        for field in fields:
            kind = "map" if field._is_map else "list" if field._is_repeated else "single"
            traits = {kind, _TRAITS.get(field._type), field._has_presence and "presence"}
            if traits.issuperset(row.traits.split()):
                name = row.name.format(field._name)
                while name in taken:
                    name += "_"
                taken.add(name)
                yield name, field, row
