"""TensorFlow as a `Format`."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from shapewright.formats.format import Format
from shapewright.formats.protobuf.document import Document

if TYPE_CHECKING:
    from os import PathLike

    from shapewright.analysis.findings import Declarations, Ignores
    from shapewright.analysis.independence.rules import Operators
    from shapewright.analysis.memory import Costs
    from shapewright.analysis.serving import Serving
    from shapewright.edits.editor import ModelEditor
    from shapewright.engine.inference import Inference
    from shapewright.engine.inputs import Selection
    from shapewright.files.model_file import ModelFile
    from shapewright.graph.nodes import Model
    from shapewright.graph.tensor import Tensor
    from shapewright.verify.runnable import Runtime


class TensorFlow(Format):
    def read(self, file: ModelFile, selection: Selection) -> Model:
        from shapewright.formats.tensorflow.import_inference import ImportCheck
        from shapewright.formats.tensorflow.reader import read_model

        model = read_model(cast(Document, file), selection)
        model.graph.check = ImportCheck()  # not for an edit, which may remove the side
        return model

    def write(self, file: ModelFile, target: str | PathLike[str]) -> None:
        from shapewright.formats.tensorflow.writing import write_model

        write_model(cast(Document, file), target)

    def editor(self, file: ModelFile, selection: Selection) -> ModelEditor:
        from shapewright.formats.tensorflow.editing.editor import TensorFlowEditor

        return TensorFlowEditor(cast(Document, file), selection)

    def runtime(self) -> Runtime:
        from shapewright.formats.tensorflow import running

        return running

    def declarations(self) -> Declarations:
        from shapewright.formats.tensorflow.declarations import declarations

        return declarations

    def ignores(self, inference: Inference) -> Ignores:
        from shapewright.formats.tensorflow.declarations import is_ignored

        return is_ignored

    def costs(self) -> Costs:
        from shapewright.formats.tensorflow import costs

        return costs

    def batch_operators(self) -> Operators:
        from shapewright.formats.tensorflow.independence import OPERATORS

        return OPERATORS

    def container_name(self, tensor: Tensor) -> str | None:
        from shapewright.formats.tensorflow.ops.tensor_arrays import Array

        is_one = isinstance(tensor.held, Array) or super().container_name(tensor)
        return "TensorArray" if is_one else None

    def serving(self) -> Serving:
        from shapewright.formats.tensorflow import serving

        return serving
