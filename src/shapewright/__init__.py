"""Every shape of a model as an exact formula of its input sizes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shapewright.errors import ModelError, ReadError

if TYPE_CHECKING:
    from shapewright.api.check import check
    from shapewright.api.convert import convert
    from shapewright.api.cost import cost
    from shapewright.api.custom import op, require
    from shapewright.api.diff import diff
    from shapewright.api.edit import set_shapes
    from shapewright.api.export import export
    from shapewright.api.flow import contexts, flow
    from shapewright.api.report import report
    from shapewright.api.shapes import infer
    from shapewright.api.why import why
    from shapewright.result.bridge import shape_from_proto, shape_to_proto
    from shapewright.result.check import Check, Failure, Feedback, Finding, Operand, Trial
    from shapewright.result.cost import Amount, BlockCost, Cache, Cost, Share
    from shapewright.result.diff import CostChange, Diff, Difference
    from shapewright.result.edit import Comparison, Edit, OpenQuestionsError, Question
    from shapewright.result.flow import Flow, Part, Region
    from shapewright.result.records import Note, Quantization, Requirement, Summary, Unknown, Values
    from shapewright.result.requests import Verdict
    from shapewright.result.shapes import Shapes
    from shapewright.result.sizes import Condition, Size
    from shapewright.result.tensors import Tensor
    from shapewright.result.why import Step, Trace, Why

__version__ = "0.1.0"

__all__ = [
    "Amount",
    "BlockCost",
    "Cache",
    "Check",
    "Comparison",
    "Condition",
    "Cost",
    "CostChange",
    "Diff",
    "Difference",
    "Edit",
    "Failure",
    "Feedback",
    "Finding",
    "Flow",
    "ModelError",
    "Note",
    "OpenQuestionsError",
    "Operand",
    "Part",
    "Quantization",
    "Question",
    "ReadError",
    "Region",
    "Requirement",
    "Shapes",
    "Share",
    "Size",
    "Step",
    "Summary",
    "Tensor",
    "Trace",
    "Trial",
    "Unknown",
    "Values",
    "Verdict",
    "Why",
    "check",
    "contexts",
    "convert",
    "cost",
    "diff",
    "export",
    "flow",
    "infer",
    "op",
    "report",
    "require",
    "set_shapes",
    "shape_from_proto",
    "shape_to_proto",
    "why",
]

# Each task loads on first use, so that none pays for another's start-up.
_MODULES = {
    "api.check": ("check",),
    "api.edit": ("set_shapes",),
    "result.edit": ("Comparison", "Edit", "OpenQuestionsError", "Question"),
    "api.cost": ("cost",),
    "result.cost": ("Amount", "BlockCost", "Cache", "Cost", "Share"),
    "api.diff": ("diff",),
    "result.diff": ("CostChange", "Diff", "Difference"),
    "api.report": ("report",),
    "api.export": ("export",),
    "api.why": ("why",),
    "result.check": ("Check", "Failure", "Feedback", "Finding", "Operand", "Trial"),
    "result.why": ("Step", "Trace", "Why"),
    "api.convert": ("convert",),
    "api.custom": ("op", "require"),
    "api.flow": ("contexts", "flow"),
    "result.flow": ("Flow", "Part", "Region"),
    "api.shapes": ("infer",),
    "result.bridge": ("shape_from_proto", "shape_to_proto"),
    "result.records": ("Note", "Quantization", "Requirement", "Summary", "Unknown", "Values"),
    "result.requests": ("Verdict",),
    "result.shapes": ("Shapes",),
    "result.sizes": ("Condition", "Size"),
    "result.tensors": ("Tensor",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
