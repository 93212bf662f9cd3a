"""Constants, placeholders, copies and checks."""

from __future__ import annotations

from shapewright.formats.tensorflow.ops import op
from shapewright.graph.records import AssertionTemplate
from shapewright.graph.scope import current, fail, require, unknown
from shapewright.graph.tensor import Pattern, Tensor
from shapewright.rules.arithmetic import truth
from shapewright.rules.elementwise import pointwise


@op("Const", "HostConst")
def constant(*, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        fail("has a value that is no tensor")
    return value


@op("Placeholder", "PlaceholderV2", "FakeParam")
def placeholder(*, shape: Pattern = None) -> Tensor:
    """One that the chosen outputs do not need, and so is no input."""
    if not shape:  # in old graphs, [] also stands for an unknown rank
        return Tensor()
    return Tensor(None, tuple(unknown("it is not fed") if dim is None else dim for dim in shape))


@op("PlaceholderWithDefault")
def placeholder_with_default(default: Tensor) -> Tensor:
    scope = current()
    scope.is_pure = False
    (name,) = scope.node.outputs
    fed: Tensor = (
        scope.frame[name] if not scope.prefix and name in scope.environment.inputs else default
    )
    return fed


@op("Identity", "RefIdentity", "StopGradient", "PreventGradient", "Snapshot", "DeepCopy")
@op("CheckNumerics", "CheckNumericsV2", "GuaranteeConst", "Copy", "CopyHost", "DebugIdentity")
@op("DebugIdentityV2", "DebugIdentityV3", "DebugGradientIdentity", "DebugGradientRefIdentity")
@op("Enter", "RefEnter", "Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond")
def identity(x: Tensor) -> Tensor:
    pointwise(x)
    return x


@op("Print")
def print_and_pass(x: Tensor, *shown: Tensor) -> Tensor:
    return x


@op("IdentityN")
def identity_n(*inputs: Tensor) -> tuple[Tensor, ...]:
    return inputs


@op("Assert")
def assertion(condition: Tensor, *shown: Tensor) -> list[Tensor]:
    if condition.uniform is not None:
        require(truth(condition.uniform), AssertionTemplate("asserts something that is false"))
    return []
