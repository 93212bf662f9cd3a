from itertools import islice
from random import Random

from shapewright.algebra.periodic import SizeSet


def test_skipping_to_the_members_of_a_set_misses_none():
    random = Random(0)
    for _ in range(500):
        start, period, first = random.randrange(6), random.randrange(1, 6), random.randrange(20)
        sizes = SizeSet(random.getrandbits(start + period), start, period)
        expected = [size for size in range(first, 100) if sizes.has(size)][:10]
        assert list(islice(sizes.members_from(first), 10)) == expected
