"""Finds the `Format` of a file that has been read, and imports no other."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapewright.files.model_file import ModelFile
    from shapewright.formats.format import Format


def format_of(file: ModelFile) -> Format:
    if file.kind.startswith("onnx."):
        from shapewright.formats.onnx.format import Onnx

        return Onnx()
    if file.kind.startswith("tflite."):
        from shapewright.formats.tflite.format import Tflite

        return Tflite()

    from shapewright.formats.tensorflow.format import TensorFlow

    return TensorFlow()
