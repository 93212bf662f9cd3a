"""What the editors of the protobuf formats share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

from shapewright.edits.editor import ModelEditor
from shapewright.engine.frame import Frame
from shapewright.engine.inputs import Selection
from shapewright.files.model_file import ModelFile
from shapewright.formats.protobuf.document import Document
from shapewright.schemas import Proto


class ProtobufEditor(ModelEditor):
    """An editor whose graphs list their constants, and so need an index to find one by its name."""

    document: Document

    def __init__(self, document: ModelFile, selection: Selection) -> None:
        super().__init__(document, selection)
        self._forget_constants()

    @abstractmethod
    def _constants_in(self, frame: Frame) -> Mapping[str, Proto]:
        """The stored tensors, by their names."""

    def _forget_constants(self) -> None:
        """Before an inference whose frames will be asked about."""
        self._constants: dict[int, Mapping[str, Proto]] = {}  # by the id of their frame

    def _constant(self, frame: Frame, name: str) -> Proto | None:
        if id(frame) not in self._constants:
            self._constants[id(frame)] = self._constants_in(frame)
        return self._constants[id(frame)].get(name)
