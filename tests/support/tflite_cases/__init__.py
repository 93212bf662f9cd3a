"""A case for each TFLite operator, by family."""

from support.tflite_cases import (
    arrays,
    control_flow,
    custom,
    generators,
    indexing,
    math,
    recurrent,
    stablehlo,
    windows,
)
from support.tflite_cases.making import CASES

__all__ = [
    "CASES",
    "arrays",
    "control_flow",
    "custom",
    "generators",
    "indexing",
    "math",
    "recurrent",
    "stablehlo",
    "windows",
]
