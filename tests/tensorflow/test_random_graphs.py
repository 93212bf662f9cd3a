"""A slice of the random graphs that `make random` judges."""

import pytest

from support.random_tf_trials import judge


@pytest.mark.parametrize("seed", range(60))
def test_nothing_false_or_missing_is_said(seed):
    assert judge(seed).total() > 0
