"""Seeded random nests of TensorFlow 1 control flow, run before and after each rewrite."""

import os

import numpy as np
import pytest

import shapewright
from support.random_tf import WIDTH, dataflow, random_nest
from support.tf_edits import DATAFLOW, compute, ops_in, rewritten

SEEDS = range(int(os.environ.get("SEEDS", "12")))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_rewrite_keeps_the_numbers(seed):
    with dataflow():
        model = random_nest(seed).model
    random = np.random.default_rng(seed)
    functional = rewritten(shapewright.convert, model, functional=True)
    assert not DATAFLOW & ops_in(functional)
    for flag, rows in ((True, 2), (False, 4)):
        feeds = {"x0:0": random.normal(size=(rows, WIDTH)), "x1:0": flag}
        fixing = {"inputs": {"x0": [rows, WIDTH]}}
        pinned = rewritten(shapewright.set_shapes, model, values={"x1": flag})
        is_fed = "x0" in [node.name for node in pinned.node]
        both = rewritten(shapewright.set_shapes, pinned, **fixing if is_fed else {})
        results = [
            functional,
            pinned,
            both,
            rewritten(shapewright.set_shapes, model, **fixing),
            rewritten(shapewright.convert, both, functional=True),
            rewritten(shapewright.set_shapes, functional, values={"x1": flag}, **fixing),
        ]
        assert "x1" not in [node.name for node in pinned.node if node.op == "Placeholder"]
        [wanted] = compute(model, feeds, ["y:0"])
        for result in results:
            np.testing.assert_allclose(compute(result, feeds, ["y:0"])[0], wanted, 1e-4, 1e-5)
            given = fixing if "x0" in [node.name for node in result.node] else {}
            claimed = shapewright.infer(result, outputs="y", **given).outputs["y:0"].shape
            assert all(
                a == b or not isinstance(a, int) for a, b in zip(claimed, wanted.shape, strict=True)
            )
