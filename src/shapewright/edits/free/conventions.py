"""What `--assume` takes for granted. Each convention has a name that stays."""

CONVENTIONS = {
    "stays": "A number that nothing else explains was fixed in the source",
    "same-layout": "Two flattened grids that meet have the same rows and columns",
    "earlier-size": "A size that equals an earlier one follows it; height stays height",
    "scale": "A resize by a whole factor keeps that factor",
    "to-the-end": "A slice or a top-k that takes all of an axis goes on doing so",
    "from-the-end": "A position in the second half of an axis counts from its end",
    "halves": "A cut in the very middle stays in the middle",
    "centred": "A crop with equal margins, whose length is known, stays in the centre",
    "outer-grows": "Where a reshape splits an axis, the outer part grows",
    "equal-parts": "An even split keeps its number of parts",
    "same-padding": "Uneven padding that equals SAME is SAME",
    "pad-to-multiple": "A pad before a division into windows pads to a multiple of them",
    "global-pool": "A pool over the whole map is global",
    "fixed-window": "Any other pool has a fixed window",
    "adaptive-pool": "Unless a later layer needs a fixed number of cells",
    "count": "A number that divides a sum is the number of its terms",
    "coordinates": "Coordinates that are divided by a size, or one less, go on being so",
    "table": "A table is made anew by the simplest formula that gives its values",
    "shorter": "A learned table that no formula gives is cut, so the size can only shrink",
    "nothing-folded": "A size of 1, or a side that did not run, hid nothing from the export",
}
