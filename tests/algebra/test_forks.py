from collections import ChainMap
from random import Random

from shapewright.algebra.forks import forked


def test_forks_behave_as_copies():
    random, pairs = Random(0), [[{}, {}]]
    for step in range(3000):
        pair = random.choice((pairs[0], random.choice(pairs)))
        if random.random() < 0.05:
            pair[0], copy = forked(pair[0])
            pairs.append([copy, dict(pair[1])])
        else:
            key = random.randrange(500)
            pair[0][key] = pair[1][key] = step
    assert all(dict(table) == plain for table, plain in pairs)


def test_forks_of_a_growing_table_share_its_entries():
    table, copies = {}, []
    for key in range(4000):
        table[key] = key
        table, copy = forked(table)
        copies.append(copy)
    layers = (layer for c in copies for layer in (c.maps if isinstance(c, ChainMap) else [c]))
    assert sum({id(layer): len(layer) for layer in layers}.values()) < 40 * len(copies)
