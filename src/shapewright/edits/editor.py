"""What a format must do so that its models can be edited."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from typing import TypeVar

from shapewright.analysis.independence.rules import Operators
from shapewright.analysis.node_context import NodeContext
from shapewright.edits.functions import Array
from shapewright.edits.kinds import Description
from shapewright.edits.patch import Patch
from shapewright.edits.plan import Shapes
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request, Selection
from shapewright.files.model_file import ModelFile
from shapewright.graph.nodes import Model
from shapewright.graph.tensor import Tensor

_Editor = TypeVar("_Editor", bound="ModelEditor")
ASSUMED_KEY = "shapewright.assumed"  # in a model's metadata
MOST_ELEMENTS = 1 << 24  # of a constant that is read; a larger one is taken for weights


class ModelEditor(ABC):
    """Translates between a file and the neutral passes. It changes a copy of the document."""

    index_type = "int64"  # in which the format computes sizes
    declares_items = False  # whether its lists state the shape of their items

    def __init__(self, document: ModelFile, selection: Selection) -> None:
        self.document, self.selection = document.copy(), selection
        self.counts: Counter[tuple[str, str]] = Counter()  # a sentence with {}, and its noun
        self.notes: list[str] = []  # of other changes

    def copy(self: _Editor) -> _Editor:
        other = copy(self)
        other.document, other.counts, other.notes = self.document.copy(), Counter(), []
        return other

    def infer(self, request: Request | None = None, *, allow_empty: bool = False) -> Inference:
        return infer_model(self.read(), request or Request(), allow_empty=allow_empty)

    def infer_unconditionally(self) -> Inference:
        """For whatever the runtime lets a caller feed, so that it can be written into the file."""
        return infer_model(self.read(), Request(), any_inputs=True)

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
    def drop_defaults(self, names: Collection[str]) -> None:
        """These inputs keep their defaults for good, and can no longer be fed."""

    @abstractmethod
    def fold_branches(self, *, arithmetic: bool) -> None:
        """Leaves only the side that is taken. `arithmetic` says that sizes are folded next."""

    @abstractmethod
    def can_fold(self, node: NodeContext) -> bool:
        """Whether constants can stand in for a node whose results are known."""

    def compute(self, node: NodeContext, operands: Mapping[int, Array]) -> Array | None:
        """The result of a node on constants, where its kind does not say all about it."""
        return None

    def apply_folds(self, patch: Patch, inference: Inference) -> None:
        """As `apply`, for a patch that changes no tensor's value."""
        self.apply(patch, inference)

    def require_loads(self, inference: Inference) -> None:  # noqa: B027
        """Refuses these sizes if the runtime acts otherwise once the file declares them."""

    @abstractmethod
    def declare(self) -> None:
        """Makes every declaration true."""

    def require_writable(self) -> None:  # noqa: B027
        """Refuses a result that serves only as a step on the way to fixed sizes."""

    def prepare(self, batched: Collection[str] = ()) -> Inference:
        """The model in a form that a patch can change, if these inputs are to get a batch."""
        return self.infer()

    @abstractmethod
    def describe(self, node: NodeContext) -> Description:
        """From the node's attributes and what is known of its tensors, which may be formulas."""

    @abstractmethod
    def batch_operators(self) -> Operators:
        """What the proof that samples are independent must know of the format's operators."""

    @abstractmethod
    def array(self, frame: Frame, name: str) -> Array | None:
        """The elements of a stored constant, if it has no more than `MOST_ELEMENTS`."""

    def sample(self, frame: Frame, name: str, run: range) -> Array | None:
        """A run of a stored constant's elements, if the format can read it without the others."""
        return None

    @abstractmethod
    def apply(self, patch: Patch, inference: Inference) -> None:
        """Makes the changes, and drops what they leave unused. Declarations may then be stale."""

    @abstractmethod
    def record(self, assumptions: Sequence[str]) -> None:
        """Writes what the edit assumed into the model's metadata, if the format has any."""
