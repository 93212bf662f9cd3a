"""ONNX as a `Format`."""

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
    from shapewright.graph.nodes import Model, Node
    from shapewright.verify.runnable import Runtime


class Onnx(Format):
    def read(self, file: ModelFile, selection: Selection) -> Model:
        from shapewright.formats.onnx.reader import read_model

        return read_model(cast(Document, file), selection, as_declared=True)

    def write(self, file: ModelFile, target: str | PathLike[str]) -> None:
        from shapewright.formats.protobuf.writing import write

        document = cast(Document, file)
        write(document, document.message, target)

    def editor(self, file: ModelFile, selection: Selection) -> ModelEditor:
        from shapewright.formats.onnx.editing.editor import OnnxEditor

        return OnnxEditor(file, selection)

    def runtime(self) -> Runtime:
        from shapewright.formats.onnx import running

        return running

    def declarations(self) -> Declarations:
        from shapewright.formats.onnx.declarations import declarations

        return declarations

    def ignores(self, inference: Inference) -> Ignores:
        from shapewright.formats.onnx.declarations import Loader

        return Loader(inference).ignores

    def costs(self) -> Costs:
        from shapewright.formats.onnx import costs

        return costs

    def batch_operators(self) -> Operators:
        from shapewright.formats.onnx.independence import OPERATORS

        return OPERATORS

    def scope_of(self, node: Node) -> tuple[str, ...]:
        from shapewright.formats.onnx.scopes import recorded_scope

        return recorded_scope(node) or super().scope_of(node)

    def serving(self) -> Serving:
        from shapewright.formats.onnx import serving

        return serving
