"""A short, seeded run of what `make fuzz` does."""

import runpy
from pathlib import Path
from random import Random

import pytest

import shapewright

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/mutations.py"))
ROUNDS = 15


@pytest.fixture(scope="module")
def seeds():
    return list(TOOL["seeds"]())


def with_bytes_changed(data, random):
    at, source = random.randrange(1, len(data)), random.randrange(len(data))
    new = random.choice([b"", random.randbytes(1), data[source : source + 8]])
    return data[:at] + new + data[at + random.choice((0, 1, 1, 8)) :]


def test_the_seeds_are_sound(seeds):
    for seed in seeds:
        assert seed.startswith(TOOL["FORMULA"]) or not shapewright.infer(seed).notes


@pytest.mark.filterwarnings("ignore:invalid .*escape sequence")  # protobuf's text parser
@pytest.mark.parametrize("change", [with_bytes_changed, TOOL["with_fields_changed"]])
def test_a_changed_seed_is_read_or_refused(seeds, change):
    random = Random(0)
    changed = [change(seed, random) for seed in seeds for _ in range(ROUNDS)]
    assert {TOOL["exercise"](data) for data in changed if data} == {True, False}
