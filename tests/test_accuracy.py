"""The scorer of `make accuracy` must see a wrong answer, or its figures mean nothing."""

import sys

import numpy as np
import pytest

from accuracy.cases import Case, Export, Input
from accuracy.claims import Claim, Claims, score_shapes
from accuracy.edits import Verdict, overall
from accuracy.formulas import evaluate
from accuracy.recording import Trial, agree
from accuracy.runtimes import Observed
from accuracy.workers import Failed, Workers

CASE = Case("pool", "ONNX", Export("dynamo", "pool"), (Input("x", ("length",)),), {})


def trial(length, *hits):
    """A pool that halves the length, a constant, and a count that the data decides."""
    shapes = [{"pooled": (length // 2,), "bias": (4,), "hits": (n,)} for n in hits]
    traces = [{name: Observed("float32", dims) for name, dims in run.items()} for run in shapes]
    return Trial({"length": length}, traces)


@pytest.mark.parametrize(
    ("tensors", "exact", "wrong"),
    [
        ({"pooled": ["n//2"]}, 1, 0),
        ({"pooled": ["floor(n/2)"], "hits": ["unknown_1"]}, 1, 0),
        ({"pooled": ["unknown_1"]}, 0, 0),
        ({"pooled": ["(n + 1)//2"]}, 0, 1),
        ({"pooled": ["n//2", 1]}, 0, 1),
        ({"pooled": ["n//2"], "bias": [5], "hits": [3]}, 1, 2),
    ],
)
def test_shapes_are_exact_unknown_or_wrong(tensors, exact, wrong):
    claims = Claims({"x": ["n"]}, {name: Claim(None, dims) for name, dims in tensors.items()})
    score = score_shapes(CASE, [trial(8, 3, 3), trial(11, 3, 5), trial(1)], claims)
    assert (score.graded, score.exact, len(score.wrong)) == (1, exact, wrong)


def test_a_condition_excludes_only_what_the_input_sizes_decide():
    claims = Claims({"x:0": ["n", 3]}, {}, ["n % 4 == 0", "unknown_1 > n"])
    assert [claims.accepts({"x": s}) for s in [(8, 3), (9, 3), (8, 2)]] == [True, False, False]


def test_formulas_are_exact_and_only_arithmetic():
    assert evaluate("floor(n*(1/49))", {"n": 49}) == 1
    assert evaluate("n.real", {"n": 49}) is None


def test_outputs_agree_only_in_the_same_shape():
    ones = np.ones((2, 3))
    assert [agree([y], [ones]) for y in (ones + 1e-4, ones + 1e-2, ones[:1], ones * np.nan)] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("checks", "verdict"),
    [
        ("RIGHT RIGHT RIGHT", "RIGHT"),
        ("RIGHT RIGHT REFUSED", "LIMITED"),
        ("RIGHT REFUSED REFUSED", "REFUSED"),
        ("RIGHT RIGHT FAILS", "FAILS"),
        ("RIGHT FAILS WRONG", "WRONG"),
    ],
)
def test_an_edit_is_as_bad_as_its_worst_check(checks, verdict):
    assert overall([Verdict[name] for name in checks.split()]) is Verdict[verdict]


def test_a_library_that_dies_costs_one_result(tmp_path):
    workers = Workers(tmp_path / "log.txt")
    assert workers.call("peer", sys.exit, 1) == Failed("the process died")
    assert workers.call("peer", abs, -2) == 2
    workers.close()
