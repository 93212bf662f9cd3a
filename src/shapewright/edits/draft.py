"""A model that is being edited, in either format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from typing import TypeVar

from shapewright.edits.equations import Doubt
from shapewright.edits.places import Place
from shapewright.edits.plan import Plan, Shapes
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, Selection
from shapewright.files import Document
from shapewright.graph.nodes import Model
from shapewright.graph.tensor import Tensor

_Draft = TypeVar("_Draft", bound="Draft")


class Draft(ABC):
    """Each edit changes a copy of the document's message. Weights stay in the file."""

    def __init__(self, document: Document, selection: Selection) -> None:
        self.document, self.selection = document.copy(), selection
        self.counts: Counter[tuple[str, str]] = Counter()  # a sentence with {}, and its noun
        self.notes: list[str] = []  # of other changes

    def copy(self: _Draft) -> _Draft:
        other = copy(self)
        other.document, other.counts, other.notes = self.document.copy(), Counter(), []
        return other

    def infer(self, request: Request | None = None, *, allow_empty: bool = False) -> Inference:
        return infer_model(self.read(), request or Request(), allow_empty=allow_empty)

    @abstractmethod
    def read(self) -> Model: ...
    @abstractmethod
    def end_at_outputs(self) -> None:
        """Drops all that the selected outputs do not need."""

    @abstractmethod
    def start_from(self, names: Sequence[str]) -> list[str]:
        """Makes these tensors inputs. Gives their full names."""

    @abstractmethod
    def pin(self, values: Mapping[str, Tensor]) -> None:
        """Turns inputs into constants."""

    @abstractmethod
    def set_inputs(self, shapes: Shapes) -> None: ...
    @abstractmethod
    def fold(self, *, arithmetic: bool) -> None:
        """Folds the branches that are decided and, if asked, sizes that are numbers."""

    @abstractmethod
    def batch_axes(self, inference: Inference) -> dict[str, int]:
        """Inputs whose batch is not on axis 0, as their use shows."""

    @abstractmethod
    def resize(self, plan: Plan) -> tuple[list[Doubt], dict[str, Place]]:
        """From `plan.start` to `plan.sample`. Gives the conventions, and where a batch ends up."""

    @abstractmethod
    def batch(self, plan: Plan) -> dict[str, Place]:
        """From `plan.sample` to `plan.general`. Gives the place of the batch in the outputs."""

    @abstractmethod
    def declare(self) -> None:
        """Makes every declaration true."""
