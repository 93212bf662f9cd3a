"""Sliding windows: the sizes that convolutions and pools give, forward and transposed."""

from __future__ import annotations

from typing import NamedTuple

from shapewright.algebra import Size, any_of, ceil_div, equal
from shapewright.graph.scope import choose, larger, proves, require, simplify, smaller

_TOO_SMALL = "slides a window of {} over a padded size of {}"


class Window(NamedTuple):
    """A window on one axis. Its stride and dilation are at least 1."""

    kernel: Size
    stride: Size = 1
    dilation: int = 1
    before: Size = 0
    after: Size = 0

    @property
    def extent(self) -> Size:
        """From the first element that it reads to the last."""
        return (self.kernel - 1) * self.dilation + 1

    def padded(self, size: Size) -> Size:
        return size + self.before + self.after

    def slack(self, size: Size) -> Size:
        """How far it can move; negative if it does not fit."""
        return self.padded(size) - self.extent

    def positions(self, size: Size) -> Size:
        """The textbook count, with nothing required."""
        return self.slack(size) // self.stride + 1


def covering(size: Size, window: Window) -> Size:
    """With "same" padding: one position for each stride that starts in the input."""
    return simplify(ceil_div(size, window.stride))


def fitting(size: Size, window: Window) -> Size:
    """The positions of a window that must fit."""
    _require_slack(size, window, 0)
    return simplify(window.positions(size))


def overhanging(size: Size, window: Window) -> Size:
    """`trunc(slack/stride) + 1`: a window that overhangs by less than a stride counts once."""
    stride, slack = window.stride, window.slack(size)
    _require_slack(size, window, 1 - 2 * stride)
    if proves(any_of(equal(stride, 1), slack >= 0)):
        return simplify(window.positions(size))
    return choose(slack > -stride, larger(window.positions(size), 1), 0)


def truncating(size: Size, window: Window) -> Size:
    """`trunc((slack + stride)/stride)`: a window that overhangs a little has no position."""
    _require_slack(size, window, 1 - 2 * window.stride)
    return larger(window.positions(size), 0)


def rounding_up(size: Size, window: Window) -> Size:
    """A last, partial window counts too, unless it would start in the end padding."""
    stride, slack = window.stride, window.slack(size)
    _require_slack(size, window, 1 - 2 * stride)
    count = ceil_div(slack, stride) + 1
    if proves(window.after <= window.extent):
        spare = smaller(window.after - window.extent + stride, 0)
        return simplify(ceil_div(size + window.before + spare, stride))
    return choose((count - 1) * stride >= size + window.before, count - 1, count)


def transposed(size: Size, window: Window, extra: Size = 0) -> Size:
    """The least size on which the window has `size` positions, plus `extra`."""
    reach = (size - 1) * window.stride + window.extent + extra
    return simplify(reach - window.before - window.after)


def _require_slack(size: Size, window: Window, least: Size) -> None:
    require(window.slack(size) >= least, _TOO_SMALL, window.extent, window.padded(size))
