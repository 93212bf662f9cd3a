"""TFLite as a `Format`."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from shapewright.formats.format import Format
from shapewright.formats.tflite.document import LiteFile

if TYPE_CHECKING:
    from os import PathLike

    from shapewright.analysis.findings import Declarations
    from shapewright.analysis.independence.rules import Operators
    from shapewright.analysis.memory import Costs
    from shapewright.edits.editor import ModelEditor
    from shapewright.engine.inputs import Selection
    from shapewright.files.model_file import ModelFile
    from shapewright.graph.nodes import Model
    from shapewright.verify.runnable import Runtime


class Tflite(Format):
    def read(self, file: ModelFile, selection: Selection) -> Model:
        from shapewright.formats.tflite.reader import read_model

        return read_model(cast(LiteFile, file), selection)

    def write(self, file: ModelFile, target: str | PathLike[str]) -> None:
        from shapewright.formats.tflite.writing import write_model

        write_model(cast(LiteFile, file), target)

    def editor(self, file: ModelFile, selection: Selection) -> ModelEditor:
        from shapewright.formats.tflite.editing.editor import LiteEditor

        return LiteEditor(cast(LiteFile, file), selection)

    def runtime(self) -> Runtime:
        from shapewright.formats.tflite import running

        return running

    def declarations(self) -> Declarations:
        from shapewright.formats.tflite.declarations import declarations

        return declarations

    def costs(self) -> Costs:
        from shapewright.formats.tflite import costs

        return costs

    def batch_operators(self) -> Operators:
        from shapewright.formats.tflite.independence import OPERATORS

        return OPERATORS
