"""Requirements that no condition on the input sizes states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shapewright.algebra import Cond, Condition, Symbol, symbols_of
from shapewright.algebra.allowed import tidied
from shapewright.algebra.clauses import readable
from shapewright.algebra.evaluation import has_choice, has_or
from shapewright.algebra.prover import Prover
from shapewright.analysis.accepted import constraints_of, is_data
from shapewright.analysis.computed import is_computable, sizes_behind
from shapewright.engine.inference import Inference
from shapewright.graph.records import Site

_BUDGET = 400  # cases, for all proofs together
_MOST_SHOWN = 2  # conditions on the data, for one node


class Unproven(NamedTuple):
    site: Site
    text: str
    sizes: frozenset[Symbol]  # that decide it by float arithmetic; none if the data has a say


def unproven_constraints(inference: Inference) -> Iterator[Unproven]:
    """Without those that hold wherever the conditions on the sizes do."""
    requirements, constraints = inference.scope.requirements, constraints_of(inference)
    on_sizes = [r.condition for r in requirements if not any(map(is_data, symbols_of(r.condition)))]
    facts = inference.assumed.given(*(constraint.condition for constraint in constraints))
    prover = Prover(inference.assumed, _BUDGET)
    by_site: dict[Site, list[Cond]] = {}
    for requirement in requirements:
        if not any(map(is_data, symbols_of(requirement.condition))):
            continue
        left = tidied(requirement.condition, facts)
        if not isinstance(left, Cond):
            continue
        # `tidied` has tried all that needs no cases.
        related = (c for c in on_sizes if symbols_of(c) & left.symbols)
        if not (has_choice(left) and prover.implies(related, left)):
            by_site.setdefault(requirement.site, []).append(left)
    for site, conditions in by_site.items():
        yield _described(inference, site, [readable(c, facts) for c in conditions])


def _described(inference: Inference, site: Site, conditions: Sequence[Condition]) -> Unproven:
    origins = inference.scope.environment.origins
    unknowns = sorted(filter(is_data, symbols_of(*conditions)), key=lambda found: found.order)
    data = [origins[found.name] for found in unknowns if not is_computable(inference, found)]
    distinct = [*dict.fromkeys(conditions)]
    shown = distinct[:_MOST_SHOWN] if data else distinct
    needs = "needs " + " and ".join(f"({c})" if has_or(c) and shown[1:] else str(c) for c in shown)
    needs += " and more" * (len(shown) < len(distinct))
    if not data:
        sizes = sizes_behind(inference, *conditions)
        names = " and ".join(size.name for size in inference.bound.free if size in sizes)
        text = f"{needs}, which float arithmetic on {names} decides (see --dim)"
        return Unproven(site, text, sizes)
    is_fed = all(origin.site is None for origin in data)
    decider = "an input's value (see --value)" if is_fed else "the data"
    return Unproven(site, f"{needs}, which {decider} decides", frozenset())
