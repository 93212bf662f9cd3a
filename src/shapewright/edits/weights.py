"""Tells learned constants from those that may have been made for a size."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from shapewright.analysis.steps import Step, reads_of


def find_weights(steps: Sequence[Step], holds_weights: Callable[[Step, int], bool]) -> set[str]:
    """The constants that are weights or on their way to become some, by qualified name."""
    fixed = set(steps[0].frame.graph.constants) if steps else set()
    folded = []
    for step in steps:
        if fixed.issuperset(filter(None, reads_of(step.node))):
            fixed.update(step.node.outputs)
            folded.append(step)
    weights = {
        step.key(at)
        for step in steps
        for at, name in enumerate(step.node.inputs)
        if name and name in fixed and holds_weights(step, at)
    }
    for step in reversed(folded):
        if makes_weights(step, weights):
            weights.update(step.key(at) for at, name in enumerate(step.node.inputs) if name)
    return weights


def makes_weights(step: Step, weights: set[str]) -> bool:
    return any(step.output_key(port) in weights for port in range(len(step.outputs)))
