"""`set_shapes`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, cast

from shapewright.analysis.given import for_editing
from shapewright.api.refusals import require_runs
from shapewright.api.sources import Names, Opened, Options, Source, as_list
from shapewright.edits.free.driver import Evidence
from shapewright.edits.stages import Stages
from shapewright.engine.inputs import Request, bind, resolve_input
from shapewright.errors import ExplainedError, ReadError, listed
from shapewright.formats.dispatch import format_of
from shapewright.graph.names import matching
from shapewright.result.edit import Comparison, Edit
from shapewright.result.shapes import Shapes
from shapewright.views.text import counted

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from shapewright.edits.editor import ModelEditor
    from shapewright.verify.feeds import Data

_MOST_ADVISED = 3


def set_shapes(
    model: Source,
    output: str | os.PathLike[str] | None = None,
    *,
    batch: bool = False,
    starts: Names | None = None,
    assume: bool = False,
    answers: Mapping[str, object] | None = None,
    like: Source | Iterable[Source] | None = None,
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
        answers: Your own answers to such questions, by their ids: `{"q1": "length//4"}`.
        like: One or more other exports of the same source, at other sizes, which answer them too.
        run: Hold the result against the original in the real runtime, before it is written.
        data: The inputs for that run: arrays by name, or the path of an `.npz` file. If it
            also holds the source's outputs, they answer questions, and the result must give them.
        atol: With `rtol`, how far an output may differ: `atol + rtol * its largest magnitude`.

    Raises:
        ReadError: The model cannot be read, or has no such size, input or tensor.
        ModelError: The edit is refused. Nothing has been written. An `OpenQuestionsError` has the
            `questions` that must be answered first.
        OSError: `output` cannot be written.
    """
    opened = Opened(model, **options)
    editor = opened.editor()
    stages = Stages(editor, require_runs)
    evidence = Evidence({name: str(text) for name, text in (answers or {}).items()}, assume)
    evidence = evidence._replace(like=[*_exports(like, opened, as_list(starts), options)])
    if data is not None:
        from shapewright.verify.feeds import read_arrays
        from shapewright.verify.settler import Settler

        data = read_arrays(data)
        settler = Settler(opened.format.runtime(), data, atol, rtol, assume=assume)
        evidence = evidence._replace(settle=settler)
    if not (starts or batch):
        _require_free_sizes(opened)
    request = opened.request if starts or batch else for_editing(opened.model, opened.request)
    try:
        stages.set(stages.cut(as_list(starts), request), evidence, batch=batch)
    except ExplainedError as error:
        if not (starts or batch):
            error.add(_left_behind(opened))
        raise
    editor = stages.editor
    editor.declare()
    editor.require_writable()
    if stages.assumptions:
        editor.record(stages.assumptions)
    comparisons: list[Comparison] = []
    if run or data is not None:
        from shapewright.verify.comparer import Comparer

        comparisons += Comparer(opened.format.runtime(), data, atol, rtol).edit(stages)
    return _finished(stages, output, comparisons)


def _require_free_sizes(opened: Opened) -> None:
    """Says what to give in place of a --dim that is meant to free, resize or rename a dim."""
    request = opened.request
    bound = bind(opened.model, Request({}, request.inputs, request.values))
    renamed = (text for text in request.relations.values() if text.isidentifier())
    for name in (*request.dims, *request.relations, *renamed):
        if not matching(name, bound.names):
            have = listed(size.name for size in bound.free) or "it has none"
            raise ReadError(
                f"The model has no free size named {name!r}. `set` takes --dim only to fix an "
                f"input's free size ({have}). To free, resize or rename a dim, give the whole "
                "shape, as in --input x=batch,3,224,224."
            )


def _left_behind(opened: Opened) -> list[str]:
    """Names the inputs that keep a number which was changed in another, as a mask often does."""
    model = opened.model
    given = {resolve_input(model, name): dims for name, dims in opened.request.inputs.items()}
    changed: dict[tuple[int, int | str | None], int | str] = {
        (axis, old): new
        for name, dims in given.items()
        for axis, (old, new) in enumerate(
            zip((model.inputs | model.defaults)[name].dims or (), dims, strict=False)
        )
        if isinstance(old, int) and new is not None and new != old
    }
    options = []
    for name, declared in model.inputs.items():
        dims = [*(declared.dims or ())]
        new = [changed.get(pair, pair[1]) for pair in enumerate(dims)]
        if name not in given and name not in opened.request.values and new != dims:
            shape = ",".join("-1" if dim is None else str(dim) for dim in new)
            options.append(f"--input {shlex.quote(f'{name}={shape}')}")
    more = " and so on" * (len(options) > _MOST_ADVISED)
    text = f"If other inputs have the same size, add {' '.join(options[:_MOST_ADVISED])}{more}."
    return [text] if options else []


def _exports(
    like: Source | Iterable[Source] | None, opened: Opened, starts: Sequence[str], options: Options
) -> Iterator[tuple[str, ModelEditor]]:
    """Each is cut as the model is."""
    is_many = isinstance(like, Iterable) and not isinstance(
        like, str | bytes | bytearray | memoryview
    )
    for source in cast("Iterable[Source]", like if is_many else () if like is None else [like]):
        other = Opened(source, **options)
        if type(other.format) is not type(opened.format):
            raise ReadError(
                f"{other.document.name} is {other.model.format}, and the model is "
                f"{opened.model.format}. --like takes an export in the same format."
            )
        stages = Stages(other.editor(), require_runs)
        stages.cut(starts, other.request)
        yield other.document.name, stages.editor


def make_functional(
    opened: Opened,
    output: str | os.PathLike[str],
    run: bool,
    data: Data | None,
    tolerances: tuple[float, float],
) -> Edit:
    from shapewright.formats.tensorflow.editing.editor import TensorFlowEditor

    editor = opened.editor()
    if not isinstance(editor, TensorFlowEditor):
        raise ReadError(
            f"--functional is for TensorFlow graphs. {opened.model.format} has only functional "
            "control flow anyway."
        )
    stages = Stages(editor, require_runs)
    stages.cut((), opened.request)
    original = editor.copy()
    editor.raise_to_functions()
    comparisons: list[Comparison] = []
    if run or data is not None:
        from shapewright.verify.comparer import Comparer

        comparisons += Comparer(opened.format.runtime(), data, *tolerances).same(original, editor)
    return _finished(stages, output, comparisons)


def _finished(
    stages: Stages, output: str | os.PathLike[str] | None, comparisons: Sequence[Comparison]
) -> Edit:
    editor = stages.editor
    shapes = Shapes(editor.infer())  # before the file, which may hold its constants, is replaced
    counts = [text.format(counted(n, noun)) for (text, noun), n in editor.counts.items() if n]
    if output is not None:
        format_of(editor.document).write(editor.document, output)
    return Edit(
        changes=(*stages.changes, *counts, *editor.notes),
        assumptions=tuple(stages.assumptions),
        questions=tuple(stages.questions),
        inputs=dict(shapes.inputs),
        outputs=dict(shapes.outputs),
        requires=shapes.requires,
        unproven=shapes.unproven,
        comparisons=tuple(comparisons),
        written=None if output is None else os.fspath(output),
    )
