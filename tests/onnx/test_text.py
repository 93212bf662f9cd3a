import numpy as np
import pytest

from support.onnx_models import check, fed, grid, single


def strings(*shape):
    return fed(*shape, dtype="object", data=lambda shape, _: np.full(shape, "a b c", object))


def bounds(built):
    (unknown,) = built.infer().unknowns.values()
    return unknown.min, unknown.max


def test_strings_broadcast():
    check(single("StringConcat", strings("n", 1), strings("m", 3)), grid(n=[1, 2], m=[1, 2, 3]))


def test_regex_match():
    check(single("RegexFullMatch", strings("n", 2), pattern="a.*"), grid(n=[1, 3]))


def test_splitting_gives_an_unknown_number_of_parts():
    built = single("StringSplit", strings("n"), maxsplit=1, outputs=2)
    check(built, grid(n=[1, 3]), exact=False)
    assert bounds(built) == (0, 2)


def test_normalizing_keeps_the_shape_without_stop_words():
    check(single("StringNormalizer", strings(1, "n"), locale="C"), grid(n=[1, 3]))


def test_stop_words_leave_at_least_one_string():
    built = single("StringNormalizer", strings("n"), stopwords=["a b c"], locale="C")
    check(built, grid(n=[1, 3]), exact=False)
    assert bounds(built) == (1, "n")


@pytest.mark.parametrize("shape", [("t",), ("n", "t")])
def test_term_counts_are_as_wide_as_the_greatest_index(shape):
    built = single(
        "TfIdfVectorizer",
        fed(*shape, dtype="int64"),
        mode="TF",
        ngram_indexes=[4, 0],
        ngram_counts=[0],
        pool_int64s=[1, 2],
        max_skip_count=0,
        min_gram_length=1,
        max_gram_length=1,
    )
    check(built, grid(**dict.fromkeys(shape, (1, 3))))
