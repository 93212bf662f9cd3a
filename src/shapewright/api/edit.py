"""`set_shapes`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shapewright.api.convert import write_model
from shapewright.api.refusing import require_runs
from shapewright.api.sources import Names, Opened, Options, Source, as_list
from shapewright.edits.draft import Draft
from shapewright.edits.editing import Editor
from shapewright.errors import ReadError
from shapewright.result.edit import Comparison, Edit
from shapewright.result.shapes import Shapes
from shapewright.views.text import counted

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.api.feeds import Data


def set_shapes(
    model: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    batch: bool = False,
    starts: Names | None = None,
    assume: bool = False,
    run: bool = False,
    data: Data | None = None,
    atol: float = 1e-4,
    rtol: float = 1e-3,
    **options: Unpack[Options],
) -> Edit:
    """Fixes, frees or renames input sizes, pins inputs, or cuts out a part of the model.

    Args:
        model: As for `infer`. Its `dims`, `inputs`, `values` and `outputs` here change the model.
        output: Where to write the result, which may be the model's own path. None writes nothing.
        batch: Free the batch of every input that has one.
        starts: Tensors that become inputs.
        assume: Settle by convention what the file does not show. The result lists each one.
        run: Hold the result against the original in the real runtime, before it is written.
        data: The inputs for that run: arrays by name, or the path of an `.npz` file.
        atol: With `rtol`, how far an output may differ: `atol + rtol * its largest magnitude`.

    Raises:
        ReadError: The model cannot be read, or has no such size, input or tensor.
        ModelError: The edit is refused. Nothing has been written.
        OSError: `output` cannot be written.
    """
    opened = Opened(model, **options)
    editor = Editor(opened.module("editing").Draft(opened.document, opened.selection), require_runs)
    editor.set(editor.cut(as_list(starts), opened.request), batch=batch, assume=assume)
    editor.draft.declare()
    comparisons: list[Comparison] = []
    if run or data is not None:
        from shapewright.api.comparing import Comparer

        comparisons += Comparer(opened, data, atol, rtol).edit(editor)
    return _finished(editor.draft, output, editor.changes, editor.assumptions, comparisons)


def make_functional(
    opened: Opened,
    output: str | os.PathLike[str],
    run: bool,
    data: Data | None,
    tolerances: tuple[float, float],
) -> Edit:
    if opened.model.format == "ONNX":
        raise ReadError("--functional is for TensorFlow graphs. ONNX has only If and Loop anyway.")
    draft = opened.module("editing").Draft(opened.document, opened.selection)
    editor = Editor(draft, require_runs)
    editor.cut((), opened.request)
    original = draft.copy()
    draft.raise_to_functions()
    comparisons: list[Comparison] = []
    if run or data is not None:
        from shapewright.api.comparing import Comparer

        comparisons += Comparer(opened, data, *tolerances).same(original, draft)
    return _finished(draft, output, editor.changes, (), comparisons)


def _finished(
    draft: Draft,
    output: str | os.PathLike[str] | None,
    changes: Sequence[str],
    assumptions: Sequence[str],
    comparisons: Sequence[Comparison],
) -> Edit:
    shapes = Shapes(draft.infer())  # before the file, which may hold its constants, is replaced
    counts = [text.format(counted(n, noun)) for (text, noun), n in draft.counts.items() if n]
    if output is not None:
        write_model(draft.document, output)
    return Edit(
        changes=(*changes, *counts, *draft.notes),
        assumptions=tuple(assumptions),
        inputs=dict(shapes.inputs),
        outputs=dict(shapes.outputs),
        requires=shapes.requires,
        unproven=shapes.unproven,
        comparisons=tuple(comparisons),
        written=None if output is None else os.fspath(output),
    )
