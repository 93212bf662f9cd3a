"""All that the tasks ask of a file format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from shapewright.graph.tensor import Collection, Tensor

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


class Format(ABC):
    """A file format, as the tasks see it.

    Each method imports its own modules, so that a task pays only for what it uses.
    """

    @abstractmethod
    def read(self, file: ModelFile, selection: Selection) -> Model:
        """The neutral graph, with the format's rules."""

    @abstractmethod
    def write(self, file: ModelFile, target: str | PathLike[str]) -> None:
        """Writes the model with its weights, or leaves all as it was."""

    @abstractmethod
    def editor(self, file: ModelFile, selection: Selection) -> ModelEditor: ...
    @abstractmethod
    def runtime(self) -> Runtime: ...
    @abstractmethod
    def declarations(self) -> Declarations:
        """What a file claims of its tensors, for the linter."""

    @abstractmethod
    def costs(self) -> Costs: ...
    @abstractmethod
    def batch_operators(self) -> Operators: ...

    def ignores(self, inference: Inference) -> Ignores:
        """Whether the runtime is sure to take no notice of a false declaration.

        One that resizes its inputs computes every other shape anew.
        """
        return lambda *_: inference.model.resizes_inputs

    def scope_of(self, node: Node) -> tuple[str, ...]:
        """The name scopes or modules that a node lies in, the outermost first."""
        return tuple(filter(None, node.name.split("/")[:-1]))

    def container_name(self, tensor: Tensor) -> str | None:
        """The format's word for a value that holds tensors, if this is one."""
        return "sequence" if isinstance(tensor.held, Collection) else None

    def serving(self) -> Serving | None:
        """None if Triton and trtexec take no such model."""
        return None
