"""What onnxruntime runs at free sizes, but refuses or changes once it knows them at load."""

from __future__ import annotations

from shapewright.analysis.steps import Step
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.onnx.editing.folding import editable_steps


def drop_empty_parts(inference: Inference) -> int:
    """Concat skips an empty input of any shape, which the loader does not. Gives their number."""
    count = 0
    for step in editable_steps(inference, inference.frame):
        whole = step.outputs[0].dims if step.op == "Concat" else None
        if not whole:
            continue
        axis = step.attribute("axis", 1) % len(whole)
        misfits = [at for at in range(len(step.inputs)) if _misfits(step, at, axis)]
        for at in reversed(misfits):
            if step.input(at).shape[axis] != 0:
                raise ModelError(
                    f"{step} joins the empty {step.described(at)} into {list(whole)}. "
                    "With these sizes in the file, onnxruntime would not load it."
                )
            del step.node.source.input[at]
        count += len(misfits)
    return count


def _misfits(step: Step, at: int, axis: int) -> bool:
    dims = step.input(at).dims or ()
    pairs = enumerate(zip(dims, step.outputs[0].shape, strict=False))
    return 0 in dims and any(
        n != axis and isinstance(a, int) and isinstance(b, int) and a != b for n, (a, b) in pairs
    )


def require_settled_loops(inference: Inference) -> None:
    """After no trip, a scan output has 0 for each size that the loader does not know."""
    for step in editable_steps(inference, inference.frame):
        if step.op != "Loop" or step.region is None or step.node.call.is_idle:
            continue
        is_skipped = all(frame.is_dead for frame in step.region.frames)
        for name, y in [*zip(step.node.outputs, step.outputs, strict=True)][len(step.inputs) - 2 :]:
            is_empty = is_skipped or (y.dims or ())[:1] == (0,)
            if name and is_empty and not (y.dims and all(isinstance(n, int) for n in y.dims)):
                raise ModelError(
                    f"{step} makes no trip at these sizes. onnxruntime then takes the shape of "
                    f"{name} from the file's declarations, so the edit could change it."
                )
