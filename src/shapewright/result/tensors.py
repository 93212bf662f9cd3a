"""A tensor, as users see it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from shapewright import algebra
from shapewright.algebra import Facts
from shapewright.graph import tensor as internal
from shapewright.graph.nodes import Port
from shapewright.graph.tensor import Collection, Maybe
from shapewright.result.records import Quantization, Values, as_json
from shapewright.result.sizes import Dim, Size, scopes_of, unwrap, wrap


class Tensor:
    """A dtype and a shape. In a result it also says where the tensor comes from."""

    __slots__ = (
        "dtype",
        "element",
        "is_dead",
        "key",
        "length",
        "lost",
        "node",
        "op",
        "quantization",
        "shape",
        "values",
    )

    def __init__(self, dtype: str | None = None, shape: Iterable[Dim | None] | None = None) -> None:
        self.dtype = dtype
        """NumPy's name for the element type, or None if it is not known."""
        self.shape = None if shape is None else tuple(shape)
        """None if the rank is not known, and for a sequence. In a result, a dim is None only in a
        sequence's `element`, where the tensors may differ."""
        self.length: Dim | None = None
        """The number of tensors in a sequence."""
        self.element: Tensor | None = None
        """What the tensors in a sequence have in common."""
        self.node: str | None = None
        """The node that makes it. Inputs and weights have none."""
        self.op: str | None = None
        """That node's operator."""
        self.lost: str | None = None
        """For an unknown rank: where it was lost, and why."""
        self.values: Values | None = None
        """For an input that indexes a table: the bounds on its elements."""
        self.key: str | None = None
        """For an input or output of a TFLite model: its name in the signature."""
        self.quantization: Quantization | None = None
        """For a quantised input or output of a TFLite model: what its codes stand for."""
        self.is_dead = False
        """Whether it lies in a branch or a loop that never runs."""

    @property
    def is_known(self) -> bool:
        """Whether its dtype is known and its shape follows from the input sizes alone."""
        if self.element is not None:
            return self.element.is_known and _follows(self.length)
        return None not in (self.dtype, self.shape) and all(map(_follows, self.shape or ()))

    @property
    def names(self) -> frozenset[str]:
        """The input sizes and unknowns that its shape depends on."""
        return frozenset(name for size in self._sizes() for name in size.names)

    def _sizes(self) -> list[Size]:
        dims = (self.length, *((self.element or self).shape or ()))
        return [dim for dim in dims if isinstance(dim, Size)]

    def to_dict(self) -> dict[str, Any]:
        """Its dtype and shape as plain data."""
        dims = None if self.shape is None else map(unwrap, self.shape)
        entry: dict[str, Any] = {"dtype": self.dtype, "shape": _shape_json(dims)}
        extras = {"values": self.values, "key": self.key, "quantization": self.quantization}
        entry |= {name: as_json(extra) for name, extra in extras.items() if extra is not None}
        if self.element is None:
            return entry
        return {
            **entry,
            "length": size_json(unwrap(self.length)),
            "element": self.element.to_dict(),
        }

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tensor) or str(self) != str(other):
            return False
        return scopes_of(*self._sizes()) == scopes_of(*other._sizes())

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        if self.element is not None:
            return f"sequence of {self.length} x {self.element}"
        dims = ("?" if dim is None else str(dim) for dim in self.shape or ())
        return f"{self.dtype or '?'}[{'...' if self.shape is None else ', '.join(dims)}]"

    def __repr__(self) -> str:
        return f"<Tensor {self}>"


def _follows(dim: Dim | None) -> bool:
    if isinstance(dim, Size):
        return all(found.is_input or found.compute for found in unwrap(dim).symbols)
    return dim is not None


def public_tensor(tensor: internal.Tensor, facts: Facts) -> Tensor:
    dtype, dims, _, _, held = tensor
    if isinstance(held, Maybe):
        return public_tensor(held.value, facts)
    result = Tensor(dtype, _wrapped(dims, facts))
    if isinstance(held, Collection) and dims is None:
        result.length = wrap(held.length, facts)
        result.element = Tensor(dtype, _wrapped(held.pattern, facts))
    return result


def port_fields(port: Port) -> dict[str, Any]:
    """The attributes that an input or an output has besides."""
    fields: dict[str, Any] = {"key": port.key} if port.key else {}
    if port.quantization is not None:
        scales, zeros, axis = port.quantization
        scale, zero = (scales[0], zeros[0]) if axis is None else (scales, zeros)
        fields["quantization"] = Quantization(scale=scale, zero_point=zero, axis=axis)
    return fields


def _wrapped(dims: Iterable[algebra.Size | None] | None, facts: Facts) -> list[Dim | None] | None:
    return None if dims is None else [None if dim is None else wrap(dim, facts) for dim in dims]


def size_json(size: algebra.Size | None) -> int | str | None:
    return size if size is None or isinstance(size, int) else str(size)


def tensor_json(tensor: internal.Tensor) -> dict[str, Any]:
    dtype, dims, _, _, held = tensor
    if isinstance(held, Maybe):
        return {**tensor_json(held.value), "optional": True}
    entry: dict[str, Any] = {"dtype": dtype, "shape": _shape_json(dims)}
    if isinstance(held, Collection) and dims is None:
        entry["length"] = size_json(held.length)
        entry["element"] = {"dtype": dtype, "shape": _shape_json(held.pattern)}
    return entry


def _shape_json(dims: Iterable[algebra.Size | None] | None) -> list[int | str | None] | None:
    return None if dims is None else list(map(size_json, dims))


def sizes_in(tensor: internal.Tensor) -> Iterable[algebra.Size | None]:
    """The sizes that a user sees of a tensor."""
    if isinstance(tensor.held, Maybe):
        return sizes_in(tensor.held.value)
    if isinstance(tensor.held, Collection) and tensor.dims is None:
        return (tensor.held.length, *(tensor.held.pattern or ()))
    return tensor.dims or ()
