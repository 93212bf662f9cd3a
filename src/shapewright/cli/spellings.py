"""Reads sizes and values as people and other tools spell them. A ValueError says what is wrong."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

_FREE = ("-1", "?", "None")
_NUMBER = r"\s*(?:[-+]?[0-9]+|\?)\s*"


def parse_dims(text: str) -> Iterator[tuple[str, int | str]]:
    """`height=224` or `total=past+length`, or several with commas."""
    for name, size in parse_ranges(text):
        if isinstance(size, tuple):
            raise ValueError("Only `check`, `cost` and `export` take a range.")
        yield name, size


def parse_ranges(text: str) -> Iterator[tuple[str, int | str | tuple[int, ...]]]:
    """As `parse_dims`, and also `height=32..1024` or `batch=1..8..32`."""
    for item in _items(text, r"[^,]+[=:].+"):
        if other := re.fullmatch(r"(.+=)([0-9]+)(?:[-:]|\.\.\.)([0-9]+)", item):
            raise ValueError("Write a range as {}{}..{}.".format(*other.groups()))
        name, size = _named(item)
        ends = [end.strip() for end in size.split("..")]
        if name and all(re.fullmatch(r"[-+]?[0-9]{1,30}", end) for end in ends):
            yield name, tuple(map(int, ends)) if ends[1:] else int(size)
        elif name and size and "." not in size:
            yield name, size
        else:
            raise ValueError(
                "Give a name and a whole number or a formula, as in height=224 or width=2*height."
            )


def parse_inputs(text: str) -> Iterator[tuple[str, list[int | str | None]]]:
    """`x=1,3,8,8`, `x:[1,3,8,8]`, `x:1x3x8x8`, or trtexec's `a:1x3,b:1x4`. The name may be ""."""
    for item in _items(text, r"[^,]+[=:][^,]+"):
        name, shape = _named(item)
        dims = _elements(shape, "Give a shape, as in x=1,3,224,224, or x=[] for a scalar.")
        if len(dims) == 1:
            dims = _split_at_x(dims[0])
        yield name, list(map(_dim, dims))


def parse_values(text: str) -> Iterator[tuple[str, list[float]]]:
    """`sr=16000`, `training=false`, `size=[224,224]`, or several numbers: `a=1,b=2`."""
    for item in _items(text, r"[^,]+[=:][^,]+"):
        name, value = _named(item)
        yield name, list(map(_value, _elements(value, "Give a value, as in sr=16000.")))


def is_stray(word: str) -> bool:
    """Whether it is the rest of an option's value, which a space has cut off."""
    return bool(re.fullmatch(r"[^/]+=.+|[0-9,]+", word)) and not os.path.lexists(word)


def stray_message(word: str) -> str:
    return (
        f"{word!r} follows no option. Repeat the option, or join its parts with commas and no "
        "spaces: --dim height=224,width=224 or --input x=1,3,224,224."
    )


def _items(text: str, item: str) -> list[str]:
    parts = re.split(r",(?![^()]*\))", text)  # but not between a function's arguments
    return parts if all(re.fullmatch(item, part) for part in parts) else [text]


def _named(text: str) -> tuple[str, str]:
    """Splits at the last separator, because a name may hold any of them."""
    at = max(text.rfind("="), text.rfind(":"))
    name, rest = text[: max(at, 0)], text[at + 1 :]
    if (bracket := rest.rfind("[")) > 0 and rest[:bracket].strip():  # x[1,3,8,8]
        name, rest = text[: at + 1 + bracket], rest[bracket:]
    return _unquoted(name), rest.strip()


def _unquoted(text: str) -> str:
    return re.sub(r"""^(['"])(.*)\1$""", r"\2", text.strip())


def _elements(text: str, advice: str) -> list[str]:
    if text[:1] + text[-1:] in ("[]", "()"):
        text = text[1:-1].strip()
        if not text:
            return []
    elements = [_unquoted(element) for element in text.removesuffix(",").split(",")]
    if not all(elements):
        raise ValueError(advice)
    return elements


def _split_at_x(text: str) -> list[str]:
    """Splits `1x3x8x8` and `Nx3xHxW`, but not a name such as `max_length` or `box2`."""
    parts = [part.strip() for part in re.split("[xX\N{MULTIPLICATION SIGN}]", text)]
    numbers = [bool(re.fullmatch(_NUMBER, part)) for part in parts]
    return parts if all(parts) and (numbers[0] or (len(parts) > 2 and any(numbers))) else [text]


def _dim(text: str) -> int | str | None:
    if text in _FREE:
        return None
    if re.fullmatch(_NUMBER, text):
        return int(text)
    if re.match(r"[-+.\[(0-9]", text):
        raise ValueError(f"{text!r} is no size. Give whole numbers, names or -1, with commas.")
    return text


def _value(text: str) -> float:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return int(text) if re.fullmatch(_NUMBER, text) else float(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a number, true or false.") from None
