"""Seeded sources whose numbers are random formulas of the size. By default, no edit is wrong.

Each is traced at one size, freed, and held against its twin: the same source traced at another.
"""

import os

import pytest

import shapewright
from support.sources import FORMATS, assert_is_source, freed
from support.twins import source_of

SEEDS = range(int(os.environ.get("TWINS", "40")))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("seed", SEEDS)
def test_an_edit_is_right_or_refused(name, seed):
    form, (source, traced, twin, is_plain) = FORMATS[name], source_of(seed)
    try:
        result, _ = freed(form, form.export(source, traced))
    except shapewright.ModelError:
        assert not is_plain
    else:
        assert_is_source(form, result, source, twin)
