"""What a model requires of its input sizes."""

from __future__ import annotations

from shapewright.algebra import Condition, Symbol
from shapewright.algebra.evaluation import weaken
from shapewright.engine.inference import Inference
from shapewright.graph.records import Requirement


def is_data(found: Symbol) -> bool:
    return not found.is_input


def on_input_sizes(inference: Inference) -> list[Requirement]:
    """The requirements, each reduced to what it says of the input sizes alone."""
    found: dict[Condition, Requirement] = {}
    for requirement in inference.scope.requirements:
        condition = inference.assumed.reduce(weaken(requirement.condition, is_data))
        if condition is not True:
            found.setdefault(condition, requirement._replace(condition=condition))
    return list(found.values())
