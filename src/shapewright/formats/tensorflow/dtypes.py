"""TensorFlow's element types."""

from __future__ import annotations

from shapewright.schemas import file_descriptor

_NUMPY_NAMES = {"float": "float32", "double": "float64", "half": "float16"}
_NAMES = {
    value.number: value.name[3:].lower()
    for value in file_descriptor("tensorflow").enum_types_by_name["DataType"].values
    if value.number
}

# A reference to a variable has the variable's dtype.
DTYPES: dict[int, str] = {
    code: _NUMPY_NAMES.get(base := name.removesuffix("_ref"), base) for code, name in _NAMES.items()
}
CODES = {DTYPES[code]: code for code, name in _NAMES.items() if not name.endswith("_ref")}
