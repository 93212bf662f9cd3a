"""Seeded random graphs: fixed, freed again, and held against the dynamic source.

Each seed's outcome is pinned: `r` is right, `-` refused, and `.` a source that does not run at the
sizes. A change that turns a `-` into an `r` updates the table. `make random` tries many more.
"""

import importlib

import pytest

import shapewright
from support.edits import assert_same, edited, ops_of, random_feeds, run
from support.random_edits import letters, outcomes
from support.random_onnx import CHANNELS, random_graph

# For each seed: with the sizes fixed, with a batch of 1 freed, and with a batch above 1 freed.
OUTCOMES = {
    "onnx": """
        rr- rr- rr- r.- r.- rrr rr- r.. r.. r-- r.. rrr r.. r.. rrr rrr r.- rr- r.. rr-
        r.. r.. rr- r.- rrr r.. r.. r-- rr- rrr r.. rr- r.. r.. r.. rr- r.- r.. rr- r..
        r.r r.. r-- rrr r-- r.r r.- r.. rr- r.. rrr r.. rrr rrr rrr r.- rrr r.. r.. r..
    """,
    "tensorflow": """
        r.. ... ... r-- ... rrr ... r.. r-- r-- r.r r.. ... rrr rr- rrr r.. ... ... rrr
        r.. --. r.. r.. rrr r.. ... rrr ... rrr rrr ... r.. ... ... rrr -.. rrr ... rr-
    """,
}
# For each seed: with the height and the width freed, and no question answered.
FREED_SIZES = "rr..--.r----r---r-------rr-r----.r--r.--rr---r-r--r..--.--r-r--r-.-------r--rr--"
OLD = {"n": 1, "h": 16, "w": 12}


@pytest.mark.parametrize("kind", OUTCOMES)
def test_each_seed_is_fixed_and_takes_a_batch_as_pinned(kind):
    subject = importlib.import_module(f"support.{kind}_subject").Subject
    pinned = dict(enumerate(OUTCOMES[kind].split()))
    assert {seed: letters(outcomes(subject(seed))) for seed in pinned} == pinned


def runs(built, sizes):
    return shapewright.check(built.model, dims=sizes).ok


def freed_sizes(seed):
    source = random_graph(seed, steps=2, every_tensor=False)
    if not runs(source, OLD):
        return "."
    static, _ = edited(source, dims=OLD)
    assert "Shape" not in ops_of(static), seed
    try:
        result, _ = edited(static, inputs={"x0": ["batch", CHANNELS, "h", "w"]})
    except shapewright.ModelError:
        return "-"
    for sizes in ({"h": 24, "w": 8}, {"h": 10, "w": 10}, {"h": 21, "w": 11}):
        if runs(source, {"n": 2, **sizes}):
            feeds = random_feeds(result, seed, batch=2, **sizes)
            try:
                assert_same(run(result, feeds), run(source, feeds))
            except Exception as error:
                raise AssertionError(f"seed {seed} at {sizes}") from error
    return "r"


def test_each_seed_has_its_sizes_freed_as_pinned():
    pinned = dict(enumerate(FREED_SIZES))
    assert {seed: freed_sizes(seed) for seed in pinned} == pinned
