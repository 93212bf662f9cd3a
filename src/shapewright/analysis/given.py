"""Infers a model at the sizes that a user gives, and at those that follow from them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache

from shapewright.algebra import Symbol, symbols_of
from shapewright.algebra.conditions import Compare
from shapewright.algebra.polynomial import split_affine
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.verdict import failure_of
from shapewright.engine.data_sizes import sizes_made
from shapewright.engine.inference import Filled, Inference, infer_model
from shapewright.engine.inputs import Request, bind, resolve_input
from shapewright.engine.loops import COUNTS_TRIPS
from shapewright.errors import ReadError, listed
from shapewright.graph.names import matching
from shapewright.graph.nodes import Model
from shapewright.graph.records import DataSize, Site


def infer_given(model: Model, request: Request) -> Inference:
    plain = cache(lambda: infer_model(model, Request()))
    request, wanted = _without_data_sizes(model, request)
    inference = _named_as(plain, _filled_in(infer_model(model, request)))
    if not wanted:
        return inference
    request = inference.request._replace(data_sizes=_data_sizes_of(wanted, inference, plain))
    given = infer_model(model, request._replace(names=_all_names(inference)))
    return _filled_in(given._replace(filled=inference.filled))


def _named_as(plain: Callable[[], Inference], inference: Inference) -> Inference:
    """Unknowns are numbered as they arise, but a name must mean the same at any sizes."""
    own = inference.scope.environment.origins
    if any(origin.site for origin in own.values()):
        environment = plain().scope.environment
        if any(
            own.get(name, other).site != other.site for name, other in environment.origins.items()
        ):
            request = inference.request._replace(names=environment.names)
            return infer_model(inference.model, request)._replace(filled=inference.filled)
    return inference


def _all_names(inference: Inference) -> dict[Hashable, str]:
    return {**inference.request.names, **inference.scope.environment.names}


def determined_sizes(inference: Inference) -> Iterator[Filled]:
    """The free sizes to which the conditions leave one number."""
    for condition, source, _ in constraints_of(inference):
        if isinstance(condition, Compare) and condition.relation == "==":
            scale, core, offset = split_affine(condition.size)
            if isinstance(core, Symbol) and scale == 1:
                yield Filled(core, -offset, source)


def _filled_in(inference: Inference) -> Inference:
    """A size with a range stays free, so that the range can be judged."""
    while not inference.bound.conflicts and not failure_of(inference):
        request = inference.request
        names = inference.bound.names
        ranged = symbols_of(*(names[n] for typed in request.ranged for n in matching(typed, names)))
        found = [filled for filled in determined_sizes(inference) if filled.size not in ranged]
        if not found:
            break
        dims = {**request.dims, **{filled.size.name: filled.number for filled in found}}
        fixed = infer_model(inference.model, request._replace(dims=dims))
        if failure_of(fixed):  # A message about it would name sizes that nobody gave.
            break
        inference = fixed._replace(filled=(*inference.filled, *found))
    return inference


def for_editing(model: Model, request: Request) -> Request:
    """With the sizes that the given numbers determine, if it only fixes sizes.

    A size that the graph pins whatever is given stays as declared: to free it is another edit.
    """
    bound = bind(model, request)
    for name, size in bound.names.items():
        if not isinstance(size, int | Symbol | str):
            missing = listed(sorted(found.name for found in size.symbols))
            raise ReadError(f"A file cannot declare {name} as {size}. Give numbers for {missing}.")
    typed = (
        pair
        for name, dims in request.inputs.items()
        for pair in zip(dims, bound.declared[resolve_input(model, name)].dims or (), strict=False)
    )
    frees = any(isinstance(new, str) or (isinstance(old, int) and new != old) for new, old in typed)
    if frees or not bound.free or bound.conflicts or not (request.dims or request.inputs):
        return request
    filled = _filled_in(infer_model(model, request)).filled
    pinned = (
        {f.size.name for f in determined_sizes(infer_model(model, Request()))} if filled else ()
    )
    found = {size.name: number for size, number, _ in filled if size.name not in pinned}
    return request._replace(dims={**request.dims, **found})


def _without_data_sizes(model: Model, request: Request) -> tuple[Request, dict[str, int | str]]:
    """The request for the inputs' sizes, and what it gives for any other name."""
    names = bind(model, Request({}, request.inputs, request.values)).names
    given: dict[str, int | str] = {**request.dims, **request.relations}
    wanted = {name: value for name, value in given.items() if not matching(name, names)}
    dims = {name: size for name, size in request.dims.items() if name not in wanted}
    relations = {name: text for name, text in request.relations.items() if name not in wanted}
    return request._replace(dims=dims, relations=relations), wanted


def _data_sizes_of(
    wanted: Mapping[str, int | str], inference: Inference, plain: Callable[[], Inference]
) -> list[DataSize]:
    """An unknown may arise only at the given sizes, or only without them."""
    known = data_sizes_in(plain()) | data_sizes_in(inference)
    found: dict[str, DataSize] = {}
    for typed in sorted(wanted, key=known.__contains__):  # a name counts for more than a pattern
        if not (names := matching(typed, known)):
            _refuse_unknown(inference, typed)
            _refuse_unknown(plain(), typed)
            request = inference.request
            free = bind(inference.model, Request({}, request.inputs, request.values)).free
            have = (
                f"The free sizes are: {listed(map(str, free))}."
                if free
                else "It has no free sizes."
            )
            more = " `shapewright shapes --unknown` lists those that the data decides."
            raise ReadError(
                f"The model has no free size named {typed!r}. {have}{more * _has_any(inference)}"
            )
        found |= {name: known[name]._replace(value=wanted[typed]) for name in names}
    return [*found.values()]


def _has_any(inference: Inference) -> bool:
    dims = (size for f in inference.frame.walk() for x in f.values() if x for size in x.dims or ())
    return any(not (found.is_input or found.compute) for found in symbols_of(*dims))


def data_sizes_in(inference: Inference) -> dict[str, DataSize]:
    """The unknowns that can be given a number."""
    origins = inference.scope.environment.origins
    sites = {origin.site for origin in origins.values()}
    found: dict[str, DataSize] = {}
    for frame in inference.frame.walk():
        for node in frame.graph.nodes:
            if (site := Site(frame.scope.prefix, node)) not in sites:
                continue
            made = [*sizes_made(frame, node, [frame[name] for name in node.outputs])]
            for position, size in sorted(made, key=lambda pair: not isinstance(pair[1], Symbol)):
                for name in (s.name for s in symbols_of(size) if not (s.is_input or s.compute)):
                    if origins[name].site == site and name not in found:
                        reason, is_whole = origins[name].reason, isinstance(size, Symbol)
                        found[name] = DataSize(name, site, position, reason, is_whole)
    return found


def _refuse_unknown(inference: Inference, name: str) -> None:
    """For an unknown that takes no number. Any other name passes."""
    environment = inference.scope.environment
    if (origin := environment.origins.get(name)) is None:
        return
    if origin.site is None:
        raise ReadError(f"{name} is {origin.reason}, not a size. Values are given with --value.")
    if any(found.name == name and found.compute for found in environment.computed.values()):
        raise ReadError(f"{name} is computed from the input sizes. Give those instead.")
    where = f"{name} arises at {origin.site.name}"
    if origin.reason == COUNTS_TRIPS:
        raise ReadError(f"{where}, and takes no one number: {origin.reason}.")
    raise ReadError(f"{where}, but is in none of its outputs, so it cannot be given.")
