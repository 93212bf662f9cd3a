"""Decides what Triton's config may say."""

from __future__ import annotations

from collections.abc import Mapping

from shapewright.algebra import Condition, Size, Symbol, symbols_of
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.independence.proof import independence
from shapewright.analysis.node_context import final
from shapewright.analysis.serving import Served
from shapewright.api.sources import Opened
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import Request
from shapewright.errors import ModelError, ReadError, listed
from shapewright.result.shapes import Shapes
from shapewright.views.triton import Batching, triton_config

_MOST_BATCH = (1 << 31) - 1  # the field has 32 bits


def config(opened: Opened, general: Inference, ranges: Mapping[Symbol, list[int]]) -> str:
    served = opened.serving().served(opened.document, general)
    if not served.feeds_scalars:
        _require_vectors_serve(general)
    leads = [x.dims[0] for x in general.bound.tensors.values() if x.dims]
    asked = {size: ends[-1] for size, ends in ranges.items() if size in leads}
    if not asked:
        return triton_config(Shapes(general), served, Batching())
    batch, most = next(iter(asked.items()))
    if most > _MOST_BATCH:
        raise ReadError(f"Triton takes a batch of at most {_MOST_BATCH}, not {most}.")
    if not (why_not := _unlike_leads(general, asked)):
        joined = _with_one_batch(general, batch)
        why_not = _obstacle(opened, joined, served, batch.name, most)
        if not why_not:
            return triton_config(Shapes(joined), served, Batching(most))
    return triton_config(Shapes(general), served, Batching(0, why_not))


def _unlike_leads(general: Inference, asked: Mapping[Symbol, int]) -> str:
    """Triton gives the first axis of every input the same size."""
    if len(set(asked.values())) > 1:
        return f"{listed(size.name for size in asked)} lead the inputs with different ranges"
    named = {d.dims[0] for d in general.bound.declared.values() if d.dims} - {None}
    for name, x in general.bound.tensors.items():
        lead = x.dims[0] if x.dims else None
        # Two names in the file say that the sizes may differ, unless the user or a node ties them.
        is_tied = lead in asked or general.bound.declared[name].dims is None or len(named) < 2
        same = {general.scope.facts.simplify(size) for size in asked}
        if not isinstance(lead, Symbol) or not (
            is_tied or general.scope.facts.simplify(lead) in same
        ):
            return f"{next(iter(asked))} does not lead the input {name}"
    return ""


def _with_one_batch(general: Inference, batch: Symbol) -> Inference:
    """As requests may be: with one size in front, and with any values."""
    leads = {x.shape[0]: batch for x in general.bound.tensors.values()}
    request = Request(inputs=_shapes(general, leads), relations=general.request.relations)
    return infer_model(general.model, request)


def _shapes(
    general: Inference, renamed: Mapping[Size, Symbol]
) -> dict[str, list[int | str | None]]:
    """Those of the inputs, as a request gives them. A formula is left to its relation."""

    def dim(size: Size) -> int | str | None:
        size = renamed.get(size, size)
        return size if isinstance(size, int) else size.name if isinstance(size, Symbol) else None

    return {
        name: [*map(dim, x.dims)] for name, x in general.bound.tensors.items() if x.dims is not None
    }


def _obstacle(opened: Opened, joined: Inference, served: Served, name: str, most: int) -> str:
    batch = next(size for size in joined.bound.free if size.name == name)
    constraints = constraints_of(joined)
    own = [
        constraint
        for constraint in constraints
        if constraint.condition is False or batch in symbols_of(constraint.condition)
    ]
    others = (constraint.condition for constraint in constraints if constraint not in own)
    facts = joined.assumed.given(batch >= 1, batch <= most, *others)
    if unmet := next(
        (constraint for constraint in own if not facts.proves(constraint.condition)), None
    ):
        return f"{unmet.source.site.name} may not run at every {name} from 1 to {most}"
    proof = independence(joined, batch, opened.format.batch_operators())
    if proof.mixing:
        return str(proof.mixing)
    for key, tensor in joined.outputs.items():
        dim, dims = proof.outputs.get(key), final(joined, joined.frame, tensor).dims
        if dim is None or dim.axis or not dims or dims[0] != joined.scope.facts.simplify(batch):
            return f"{name} does not lead the output {key}"
    for port in (*served.inputs.values(), *served.outputs.values()):
        if port.dims is not None and port.dims[:1] != (None,):
            return f"the file fixes the first dim of {port.name}; `shapewright set` corrects that"
    return ""


def _require_vectors_serve(general: Inference) -> None:
    """Without batching, Triton has no scalars. The graph must do the same with one element."""
    model = general.model
    shapes = _shapes(general, {})
    for name in (name for name, dims in shapes.items() if not dims):
        widened = {**model.inputs, name: general.bound.declared[name]._replace(dims=(1,))}
        pair = (
            infer_model(model, Request(inputs=shapes)),
            infer_model(model._replace(inputs=widened), Request(inputs={**shapes, name: [1]})),
        )
        steers = symbols_of(*pair[0].frame[name].values or ()) & symbols_of(*_conditions(pair[0]))
        if steers or _behaviour(pair[0]) != _behaviour(pair[1]):
            raise ModelError(
                f"Triton would feed the scalar {name} as a vector, which this graph does not take. "
                f"Pin it first: `shapewright set` with --value {name}=VALUE."
            )


def _conditions(inference: Inference) -> list[Condition]:
    regions = (region for frame in inference.frame.walk() for region in frame.regions.values())
    return [condition for region in regions for condition in region.conditions]


def _behaviour(inference: Inference) -> list[str]:
    return [
        *(str(final(inference, inference.frame, name).dims) for name in inference.outputs.values()),
        *map(str, _conditions(inference)),
        str(inference.scope.failed),
    ]
