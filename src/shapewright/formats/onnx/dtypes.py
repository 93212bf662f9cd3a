"""ONNX's element types."""

from __future__ import annotations

from shapewright.schemas import message_class

_NUMPY_NAMES = {"float": "float32", "double": "float64"}
_CODES = message_class("onnx.TensorProto").DESCRIPTOR.enum_types_by_name["DataType"].values

DTYPES: dict[int, str] = {
    code.number: _NUMPY_NAMES.get(code.name.lower(), code.name.lower())
    for code in _CODES
    if code.number
}
CODES = {dtype: code for code, dtype in DTYPES.items()}


def dtype_of(code: int | str | None) -> str | None:
    """The dtype that an attribute names: by its number or, in the first opsets, by its name."""
    if isinstance(code, str):
        name = _NUMPY_NAMES.get(code.lower(), code.lower())
        return name if name in CODES else None
    return DTYPES.get(code or 0)
