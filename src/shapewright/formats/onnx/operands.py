"""The forms that onnxruntime's kernels need of the operands that steer them.

A rule reads such an operand as a flat list or as one number, so it does not see a wrong rank.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapewright.algebra import equal
from shapewright.formats.onnx.attributes import refused_by_loader
from shapewright.graph.scope import require
from shapewright.graph.tensor import Tensor

_Form = Callable[[str, Tensor], None]


def _rank(*ranks: int) -> _Form:
    template = f"needs its input {{}} to have rank {' or '.join(map(str, ranks))}, not {{}}"
    return lambda name, x: require(x.rank in ranks, template, name, x.rank)


def _elements(count: int, *ranks: int) -> _Form:
    template = f"needs {count} element{'s' * (count != 1)} in its input {{}}, not {{}}"

    def check(name: str, x: Tensor) -> None:
        if ranks:
            _rank(*ranks)(name, x)
        require(equal(x.size, count), template, name, x.size)

    return check


def _pads(name: str, x: Tensor) -> None:
    """A matrix of one row runs too."""
    require(x.rank == 1 or x.shape[:-1] == (1,), "needs its input {} to have rank 1", name)


def _loaded(rank: int, form: _Form | None = None) -> _Form:
    """The loader needs this rank, and the kernel only the `form`."""

    def check(name: str, x: Tensor) -> None:
        if form:
            form(name, x)
        if x.rank != rank:
            refused_by_loader(f"has rank {x.rank} in its input {name}")

    return check


_VECTOR, _AT_MOST_VECTOR = _rank(1), _rank(0, 1)
_NUMBER, _ANY_NUMBER = _elements(1, 0, 1), _elements(1)
_SCALAR = _loaded(0, _ANY_NUMBER)

_REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"
_FORMS: dict[str, dict[str, _Form]] = {
    **{f"Reduce{name}": {"axes": _VECTOR} for name in _REDUCTIONS.split()},
    **{f"{name}Window": {"size": _SCALAR} for name in ("Blackman", "Hamming", "Hann")},
    "AffineGrid": {"size": _VECTOR},
    "CenterCropPad": {"shape": _AT_MOST_VECTOR},
    "Clip": dict.fromkeys(("min", "max"), _NUMBER),
    "Col2Im": dict.fromkeys(("image_shape", "block_shape"), _VECTOR),
    "ConstantOfShape": {"input": _rank(1, 2)},
    "ConvInteger": {"x_zero_point": _NUMBER},
    **{name: {"axis": _NUMBER} for name in ("CumProd", "CumSum")},
    "DeformConv": {"B": _VECTOR},
    "DFT": {"axis": _loaded(0)},
    "Dropout": dict.fromkeys(("ratio", "training_mode"), _SCALAR),
    "Gemm": dict.fromkeys("AB", _loaded(2)),
    "If": {"cond": _ANY_NUMBER},
    "Loop": dict.fromkeys(("M", "cond"), _ANY_NUMBER),
    "LRN": {"X": _rank(4)},
    "MatMulInteger": {"a_zero_point": _NUMBER},
    "MaxUnpool": {"output_shape": _VECTOR},
    "MelWeightMatrix": {
        **dict.fromkeys(("num_mel_bins", "dft_length"), _SCALAR),
        **dict.fromkeys(("sample_rate", "lower_edge_hertz", "upper_edge_hertz"), _ANY_NUMBER),
    },
    "NegativeLogLikelihoodLoss": {"weight": _VECTOR},
    "OneHot": {"depth": _NUMBER, "values": _elements(2, 1)},
    "Pad": {"pads": _loaded(1, _pads), "constant_value": _ANY_NUMBER, "axes": _VECTOR},
    "QLinearConv": dict.fromkeys(("x_scale", "x_zero_point", "y_scale", "y_zero_point"), _NUMBER),
    "QLinearMatMul": dict.fromkeys(("a_scale", "a_zero_point", "y_scale", "y_zero_point"), _NUMBER),
    "Range": dict.fromkeys(("start", "limit", "delta"), _NUMBER),
    "Reshape": {"shape": _VECTOR},
    "Slice": dict.fromkeys(("starts", "ends", "axes", "steps"), _VECTOR),
    "SoftmaxCrossEntropyLoss": {"weights": _VECTOR},
    "Split": {"split": _VECTOR},
    "Squeeze": {"axes": _VECTOR},
    "STFT": {"window": _loaded(1), "frame_length": _SCALAR},
    "TensorScatter": {"write_indices": _VECTOR},
    "TfIdfVectorizer": {"X": _rank(0, 1, 2)},
    "Tile": {"repeats": _VECTOR, "tiles": _ANY_NUMBER, "axis": _ANY_NUMBER},
    "TopK": {"K": _elements(1, 1)},
    "Trilu": {"k": _NUMBER},
    "Unsqueeze": {"axes": _AT_MOST_VECTOR},
}


def require_forms(
    op: str, inputs: Sequence[Sequence[str]], arguments: Sequence[Tensor | None]
) -> None:
    """Each of `inputs` starts with the name that the operator's definition gives it."""
    if forms := _FORMS.get(op):
        for (name, *_), x in zip(inputs, arguments, strict=False):
            if name in forms and x is not None and x.dims is not None:
                forms[name](name, x)
