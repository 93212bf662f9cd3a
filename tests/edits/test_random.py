"""Seeded random graphs: fixed, freed again, and held against the dynamic source."""

import os

import shapewright
from support.edits import assert_same, check_batch, edited, ops_of, random_feeds, run
from support.random_onnx import CHANNELS, random_graph

SEEDS = range(int(os.environ.get("SEEDS", "60")))
OLD = {"h": 16, "w": 12}


def runs(built, sizes):
    return shapewright.check(built.model, dims=sizes).ok


def static_graphs(batch=1):
    for seed in SEEDS:
        source = random_graph(seed, steps=6, every_tensor=False)
        if runs(source, {"n": batch, **OLD}):
            yield seed, source, edited(source, dims={"n": batch, **OLD})[0]


def test_fixing_leaves_no_size_arithmetic_and_the_same_numbers():
    for seed, source, static in static_graphs():
        assert "Shape" not in ops_of(static), seed
        feeds = random_feeds(static)
        assert_same(run(static, feeds), run(source, feeds))


def test_a_freed_batch_gives_each_sample_what_it_gave_alone():
    count = 0
    for seed, _, static in static_graphs():
        try:
            check_batch(static)
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
        count += 1
    assert count > len(SEEDS) // 2


def test_an_old_batch_above_1_is_freed_or_refused():
    freed = 0
    for seed, source, static in static_graphs(batch=3):
        try:
            result, _ = edited(static, batch=True)
        except shapewright.ModelError:
            continue
        feeds = random_feeds(result, seed, batch=2)
        assert_same(run(result, feeds), run(source, feeds))
        freed += 1
    assert freed > len(SEEDS) // 2


def test_freed_sizes_give_what_the_source_gives_or_are_refused():
    """Left out are steps of which a fixed graph keeps no trace, such as a pad of 0."""
    freed = 0
    for seed, source, static in static_graphs():
        if {"Mod", "Ceil"} & {*ops_of(source.model)}:
            continue
        try:
            result, _ = edited(static, inputs={"x0": ["batch", CHANNELS, "h", "w"]})
        except shapewright.ModelError:
            continue
        for sizes in ({"h": 24, "w": 8}, {"h": 10, "w": 10}, {"h": 21, "w": 11}):
            if runs(source, {"n": 2, **sizes}):
                feeds = random_feeds(result, seed, batch=2, **sizes)
                try:
                    assert_same(run(result, feeds), run(source, feeds))
                except Exception as error:
                    raise AssertionError(f"seed {seed} at {sizes}") from error
        freed += 1
    assert freed > len(SEEDS) // 15
