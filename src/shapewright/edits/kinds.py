"""What a node is, in terms that no format owns.

A format describes each node as one of these kinds, and can write a node anew from a kind whose
fields have changed. Axes count from the front. A size is a number, or a formula of free sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from shapewright.algebra import Expr, Size
from shapewright.analysis.node_context import NodeContext
from shapewright.engine.frame import Frame
from shapewright.graph.scope import UnknowableError

Sizes: TypeAlias = tuple[Size, ...]
Entries: TypeAlias = tuple[Size | None, ...]
Padding: TypeAlias = tuple[tuple[Size, Size], ...]  # before and after, for each axis


@dataclass(frozen=True)
class Kind:
    """The base of all kinds."""


@dataclass(frozen=True)
class Opaque(Kind):
    """Any other operator. Its shape rule and its axis rule say all that is known of it."""


@dataclass(frozen=True)
class Constant(Kind):
    """A constant, or with `is_variable` a weight that lives outside the graph."""

    is_variable: bool = False


@dataclass(frozen=True)
class Identity(Kind):
    """Each output is the data operand at the same place."""


@dataclass(frozen=True)
class ShapeOf(Kind):
    """Reads only the shapes of its operands."""


@dataclass(frozen=True)
class Elementwise(Kind):
    """`function` is a key of `edits.functions.FUNCTIONS`, or "" for any other."""

    function: str = ""
    broadcasts: bool = True  # as NumPy does; a TensorFlow BiasAdd does not


@dataclass(frozen=True)
class Reshape(Kind):
    target: Entries  # None for a dim that takes what is left


@dataclass(frozen=True)
class Regroup(Kind):
    """A reshape that holds no sizes: a flatten, a squeeze or an unsqueeze. Written as a Reshape."""

    sources: tuple[tuple[int, ...], ...]  # the input axes that each output axis merges
    drops_all_ones: bool = False  # so that a free size would go too whenever it is 1


@dataclass(frozen=True)
class Transpose(Kind):
    order: tuple[int, ...]


class Bounds(NamedTuple):
    """Of a slice along one axis, as in Python."""

    start: Size | None = None
    end: Size | None = None
    step: Size = 1


@dataclass(frozen=True)
class Slice(Kind):
    bounds: tuple[Bounds, ...]  # for each input axis
    dropped: tuple[int, ...] = ()  # input axes of which it takes only the element at `start`
    added: tuple[int, ...] = ()  # output axes of size 1 that it puts in


@dataclass(frozen=True)
class Split(Kind):
    axis: int
    lengths: Entries | None = None  # None for equal parts; an entry of None takes the rest
    drops_axis: bool = False


@dataclass(frozen=True)
class Concat(Kind):
    axis: int
    adds_axis: bool = False


@dataclass(frozen=True)
class Pad(Kind):
    """Data: the tensor, and the value to fill with if there is one."""

    padding: Padding


@dataclass(frozen=True)
class Window(Kind):
    """A convolution or a pool. Data: the tensor, and then the filter and the bias."""

    function: Literal["convolution", "max", "mean", ""]
    axes: tuple[int, ...]  # along which it slides; the other fields follow these
    kernel: Sizes
    strides: Sizes
    dilations: tuple[int, ...]
    padding: Padding | None  # None for SAME, with an odd element at the end
    channels: int = 1  # their axis
    # Of a plain convolution: its filter's axes for the outputs, the inputs and each sliding axis.
    filter_axes: tuple[int, ...] | None = None
    has_indices: bool = False  # its second output counts through the whole input


@dataclass(frozen=True)
class Resize(Kind):
    """Its output's sizes are given: a resize, a transposed convolution, an unpooling."""

    sizes: Entries  # for each axis; None where the node holds no size that could change
    strides: tuple[int, ...] | None = None  # by which each axis grows, if it is no interpolation
    has_indices: bool = False  # its second data operand counts through the whole output


@dataclass(frozen=True)
class Scale(Kind):
    """A resize by factors."""

    factors: tuple[float, ...]  # for each axis


@dataclass(frozen=True)
class SpaceToBatch(Kind):
    """Works on the axes from 1 on. The inverse crops by `padding`."""

    blocks: tuple[int, ...]
    padding: Padding
    is_inverse: bool = False


@dataclass(frozen=True)
class Broadcast(Kind):
    target: Sizes  # lined up with the last axes; an entry of 1 may stand for the operand's size


@dataclass(frozen=True)
class Tile(Kind):
    repeats: Sizes


@dataclass(frozen=True)
class Range(Kind):
    start: Size
    limit: Size
    step: Size


@dataclass(frozen=True)
class Sized(Kind):
    """Any other node with an operand whose elements set its output's sizes, as a fill has."""

    operand: int
    sizes: Sizes
    leads: bool = False  # the first of them is the data's axis 0, on which it works in parallel


@dataclass(frozen=True)
class Reduce(Kind):
    function: Literal["sum", "mean", "max", "min", ""]
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Along(Kind):
    """Works along these axes of its first operand, and in parallel on the others."""

    function: Literal["softmax", "normalization", "sum", "top", ""]
    axes: tuple[int, ...]  # those of the output, if it adds one
    count: Size | None = None  # the length that it gives its axis, as k or a depth


@dataclass(frozen=True)
class Gather(Kind):
    """Data: the tensor, the indices and, for a scatter, the updates."""

    # Whole slices along an axis, single elements along it, or by rows of coordinates from it on.
    form: Literal["slices", "elements", "coordinates"]
    axis: int
    batch_dims: int = 0
    scatters: bool = False


@dataclass(frozen=True)
class MatMul(Kind):
    """Data: the two factors, and perhaps a term to add. Its numbers are `alpha` and `beta`."""

    transposed: tuple[bool, bool] = (False, False)
    is_plain: bool = True  # False if it does more than a product and a sum, as when quantised


@dataclass(frozen=True)
class Einsum(Kind):
    equation: str


@dataclass(frozen=True)
class Call(Kind):
    """The data operands are the inputs of its frame, and its outputs are the frame's."""

    frame: Frame


@dataclass(frozen=True)
class Branch(Kind):
    """Data: the condition, and then the inputs of each frame."""

    frames: tuple[Frame, ...]  # of the sides that may run


class Carried(NamedTuple):
    """A value that passes from trip to trip."""

    operand: int
    names: tuple[str, ...]  # in each of the loop's frames; "" where it is no input
    result: int  # among the outputs of the last frame
    port: int


class Scanned(NamedTuple):
    """An operand of which each trip gets one slice."""

    operand: int
    name: str
    axis: int


class Stacked(NamedTuple):
    """A result of each trip, of which the loop gives all."""

    result: int
    port: int
    axis: int


@dataclass(frozen=True)
class Loop(Kind):
    frames: tuple[Frame, ...]  # the test, if it has a graph of its own, and then the body
    carried: tuple[Carried, ...]
    has_test: bool = True  # the first output of the first frame says whether it goes on
    scanned: tuple[Scanned, ...] = ()
    stacked: tuple[Stacked, ...] = ()
    limit: Size | None = None  # on the trips, if the node itself holds one


@dataclass(frozen=True)
class List(Kind):
    """An operation on a list of tensors. The data operands for each action are:

    new: none. of: the items. unstack, split: a tensor. fill (as unstack): the list and a tensor.
    write: the list, the item, and perhaps an index. read: the list, and perhaps an index.
    stack, concat, length: the list.
    """

    action: Literal[
        "new", "of", "unstack", "split", "fill", "write", "read", "stack", "concat", "length"
    ]
    axis: int = 0
    length: Size | None = None  # if the node holds one
    element: Entries | None = None  # the shape that it is to declare for the items; only written
    port: int = 0  # of the output that stands for the list, or is the result


@dataclass(frozen=True)
class Description:
    """A node's kind, and the parts that its operands play. Those not in `data` hold parameters."""

    kind: Kind
    data: tuple[int, ...] = (0,)
    weights: tuple[int, ...] = ()  # among the data: where a constant was learned or calibrated
    numbers: Mapping[str, float] = field(default_factory=dict)  # attributes that act on values
    batch_axes: Mapping[int, int] = field(default_factory=dict)  # by operand, where it is not 0


_K = TypeVar("_K", bound=Kind)


def with_sizes(kind: _K, change: Callable[[Size], Size]) -> _K:
    """The kind with each of its formulas changed."""

    def changed(item: Any) -> Any:
        if isinstance(item, tuple):
            return getattr(item, "_make", tuple)(map(changed, item))
        return change(item) if isinstance(item, Expr) else item

    return replace(kind, **{f.name: changed(getattr(kind, f.name)) for f in fields(kind)})


def describe_range(node: NodeContext) -> Description:
    """For a node whose operands are a start, a limit and a step, as in every format."""
    ends = [node.input(at).uniform for at in range(3)]
    whole = [int(n) if isinstance(n, float) and n.is_integer() else n for n in ends]
    if not all(isinstance(size, int | Expr) for size in whole):
        raise UnknowableError
    return Description(Range(*whole), ())
