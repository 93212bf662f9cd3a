"""Makes the class of each message type from its descriptor."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from keyword import iskeyword
from threading import RLock
from typing import Any

from shapewright import schemas
from shapewright.messages._accessors import READERS, WRITERS, Accessor, accessors
from shapewright.messages._descriptors import FieldDescriptor, OneofDescriptor, describe

_classes: dict[Any, Any] = {}
_lock = RLock()  # two threads must not get two classes for one type


def export(package: str) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """The `__all__`, `__getattr__` and `__dir__` of a schema's module."""
    from shapewright.messages._values import enum_class

    file = schemas.file_descriptor(package)
    makers = {name: partial(class_of, raw) for name, raw in file.message_types_by_name.items()}
    makers |= {name: partial(enum_class, raw) for name, raw in file.enum_types_by_name.items()}

    def find(name: str) -> Any:
        if name not in makers:
            raise AttributeError(f"the {package} schema has no type {name!r}")
        return makers[name]()

    return sorted(makers), find, lambda: sorted(makers)


def class_of(raw: Any) -> Any:
    if raw not in _classes:
        with _lock:
            if raw not in _classes:
                _classes[raw] = _make(raw)
    return _classes[raw]


def restore(full_name: str, data: bytes) -> Any:
    """Unpickles. Stored pickles hold this function's name and place, so neither may change."""
    return class_of(schemas.message_class(full_name).DESCRIPTOR).parse_from(data)


def assemble(full_name: str, stored: dict[int, Any], unknown: bytes) -> Any:
    """Unpickles a built message, from its fields by number. The same holds as for `restore`."""
    kind = class_of(schemas.message_class(full_name).DESCRIPTOR)
    fields = {kind._descriptor._fields[number]: value for number, value in stored.items()}
    return kind._of(None, (fields, unknown))


def location(raw: Any) -> dict[str, str]:
    package = raw.file.package
    return {
        "module": f"shapewright.messages.{package}",
        "qualname": raw.full_name[len(package) + 1 :],
    }


@cache
def reserved_names() -> frozenset[str]:
    from shapewright.messages import Builder, Message

    return frozenset((*dir(Message), *dir(Builder)))


def property_name(field: FieldDescriptor) -> str:
    name = field._name
    return name + "_" if iskeyword(name) or name in reserved_names() else name


def case_name(oneof: OneofDescriptor) -> str:
    return oneof.get_name().title().replace("_", "") + "Case"


def case_members(oneof: OneofDescriptor) -> dict[str, int]:
    none = oneof.get_name().replace("_", "").upper() + "_NOT_SET"
    return {**{field._name.upper(): field._number for field in oneof.get_fields()}, none: 0}


def _make(raw: Any) -> Any:
    from shapewright.messages import Builder, Message
    from shapewright.messages._values import Enum, enum_class

    descriptor = describe(raw)
    fields, taken, place = descriptor.get_fields(), set(reserved_names()), location(raw)
    shared: dict[str, Any] = {
        "__slots__": (),
        "__module__": place["module"],
        "_descriptor": descriptor,
    }
    shared |= {name: _method(name, *rest) for name, *rest in accessors(fields, READERS, taken)}  # type: ignore[arg-type]
    writers = {name: _method(name, *rest) for name, *rest in accessors(fields, WRITERS, taken)}  # type: ignore[arg-type]
    own: dict[str, Any] = {f"{field._name.upper()}_FIELD_NUMBER": field._number for field in fields}
    shared |= {property_name(field): _property(field) for field in fields}
    for oneof in descriptor.get_oneofs():
        name, qualname = case_name(oneof), f"{place['qualname']}.{case_name(oneof)}"
        own[name] = Enum(name, case_members(oneof), module=place["module"], qualname=qualname)  # type: ignore[call-arg, arg-type]
        shared[f"get_{oneof.get_name()}_case"] = _case_getter(oneof, own[name])
        writers.setdefault(f"clear_{oneof.get_name()}", lambda self, o=oneof: self.clear_oneof(o))
    own |= {n.name: class_of(n) for n in raw.nested_types if not n.GetOptions().map_entry}
    own |= {nested.name: enum_class(nested) for nested in raw.enum_types}
    own["__doc__"] = schemas.documentation(raw.full_name) or f"An immutable {raw.full_name}."
    own["_keywords"] = {property_name(field): field for field in fields}
    own["__match_args__"] = tuple(own["_keywords"])
    writers |= {"__qualname__": f"{place['qualname']}.Builder", "__doc__": Builder.__doc__}  # type: ignore[dict-item]
    own["Builder"] = builder = type("Builder", (Builder,), shared | writers)
    message = type(raw.name, (Message,), shared | own | {"__qualname__": place["qualname"]})
    message._message_class = builder._message_class = message  # type: ignore[attr-defined]
    return message


def _method(name: str, field: FieldDescriptor, row: Accessor) -> Callable[..., Any]:
    def method(self: Any, *arguments: Any, **named: Any) -> Any:
        return getattr(self, row.method)(field, *arguments, **named)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = schemas.documentation(field.get_full_name())
    return method


def _property(field: FieldDescriptor) -> property:
    return property(
        lambda self: self.get_field(field), doc=schemas.documentation(field.get_full_name())
    )


def _case_getter(oneof: OneofDescriptor, cases: Any) -> Callable[[Any], Any]:
    def get_case(self: Any) -> Any:
        field = self.get_oneof_field_descriptor(oneof)
        return cases(field._number if field else 0)

    return get_case
