"""The few operators in which a graph is written once for every format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count
from string import digits

Dims = Sequence[int | str]
WIDTH = 8


class Writer(ABC):
    """A tensor is its name. With `sizes`, the graph is as if traced: `past7` has that of `past`."""

    def __init__(self, sizes: Mapping[str, int] | None = None) -> None:
        self.sizes = sizes
        self.inputs: dict[str, Dims] = {}
        self._numbers = count()

    def fresh(self, stem: str) -> str:
        return f"{stem.lower()}_{next(self._numbers)}"

    @cached_property
    def zero(self) -> str:
        return self.weights()

    @cached_property
    def both_axes(self) -> str:
        return self.integers([0, 1])

    def input(self, name: str, *dims: int | str) -> str:
        self.inputs[name] = dims
        self.declare(name, at_sizes(dims, self.sizes or {}))
        return name

    def reshape(self, x: str, kept: Dims, *rest: int) -> str:
        """The leading dims are `kept`, and come from the shape unless the graph is traced."""
        if self.sizes:
            return self.op(
                "Reshape", x, self.integers([*map(int, at_sizes(kept, self.sizes)), *rest])
            )
        leading = self.shape(x, len(kept))
        return self.op("Reshape", x, self.concat([leading, self.integers(rest)], 0, of_sizes=True))

    @abstractmethod
    def declare(self, name: str, dims: Dims) -> None: ...

    @abstractmethod
    def weights(self, *dims: int) -> str: ...

    @abstractmethod
    def integers(self, values: Sequence[int]) -> str: ...

    @abstractmethod
    def op(self, op: str, *inputs: str) -> str:
        """One that needs no attributes, by its name in ONNX."""

    @abstractmethod
    def shape(self, x: str, axes: int) -> str:
        """The first dims of a tensor."""

    @abstractmethod
    def concat(self, parts: Sequence[str], axis: int, *, of_sizes: bool = False) -> str: ...

    @abstractmethod
    def transpose(self, x: str, *order: int) -> str: ...

    @abstractmethod
    def total(self, matrix: str) -> str: ...

    @abstractmethod
    def branch(self, x: str, scalar: str) -> str:
        """Six nodes: a test of the scalar's sign, an If, and two nodes on `x` in each side."""

    @abstractmethod
    def finish(self, outputs: Mapping[str, str]) -> bytes:
        """The file, with these names for these tensors."""


def family(size: str) -> str:
    return size.rstrip(digits)


def at_sizes(dims: Dims, sizes: Mapping[str, int]) -> Dims:
    return [sizes.get(family(dim), dim) if isinstance(dim, str) else dim for dim in dims]
