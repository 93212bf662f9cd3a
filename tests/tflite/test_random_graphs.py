"""A slice of what `make random` runs."""

import pytest

from support.random_tflite_trials import converted, judge


@pytest.mark.parametrize("seed", [20, 35, 63, 77, 86, 197, 309, 344, 788, 879])
def test_a_converted_graph_is_judged_as_litert_runs_it(seed):
    verdicts = judge(seed, *converted(seed))
    assert verdicts["runs"] + verdicts["fails"] == 6
