"""How a rule says which axes it treats index by index.

For its axis rule, a node is run again with a symbol of its own for every input axis. So a rule
names an axis simply by its size, and the outputs' formulas show where each axis went. The
functions here do nothing in an ordinary run.

Only a function that stands for a whole operator (tensors in, tensors out) states a map. An axis
about which nothing is stated is taken to be mixed, which is always safe.
"""

from __future__ import annotations

from collections.abc import Iterable

from shapewright.algebra import Size
from shapewright.graph.scope import current


class AxisMap:
    def __init__(self) -> None:
        self.parallel: list[tuple[Size, ...]] = []
        self.broadcast: list[tuple[Size, ...]] = []
        self.keeps_order = False


def is_mapping() -> bool:
    return current().axes is not None


def along(*sizes: Size) -> None:
    """These input axes run together, and each index on them is computed alone.

    That is: cut the inputs along them, run the node on each part, and the results join to the
    whole result on the output axes that have this size. Inputs not named here serve every part.
    It says nothing where the sizes differ, unless one of them is 1 and broadcasts.
    """
    axes = current().axes
    if axes is not None:
        axes.parallel.append(sizes)


def independent(sizes: Iterable[Size]) -> None:
    """Each of these input axes runs alone; see `along`."""
    axes = current().axes
    if axes is not None:
        axes.parallel.extend((size,) for size in sizes)


def keeps_order() -> None:
    """The output is the first input's elements in the same order, as after a reshape."""
    axes = current().axes
    if axes is not None:
        axes.keeps_order = True
