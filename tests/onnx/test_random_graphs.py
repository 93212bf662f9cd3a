import os
from collections import Counter

from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from support.onnx_judge import faults_of
from support.onnx_models import check
from support.random_onnx import random_graph, random_sizes

SEEDS = range(int(os.environ.get("SEEDS", "120")))


def test_random_graphs_are_exact_and_their_conditions_hold_wherever_they_run():
    ran = refused = 0
    for seed in SEEDS:
        try:
            tally = check(random_graph(seed), random_sizes(seed), must_run=False)
        except Fail:  # onnxruntime's own inference finds at load that no size runs
            continue
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from None
        ran, refused = ran + tally.ran, refused + tally.refused
    assert ran > refused > 0


def test_a_slice_of_make_random_has_no_fault():
    tally = Counter()
    assert list(faults_of(range(80), tally)) == []
    assert tally["sizes that run"] > 2 * tally["sizes that fail"] > 100
    assert tally["shapes exact"] > 10 * tally["shapes unknown"]
