"""One line of the results."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # it brings in PyTorch
    from benchmarks.timing import Timing


class Row(NamedTuple):
    work: str
    milliseconds: float
    peer: str = ""
    peer_milliseconds: float | None = None  # None if the peer is not installed
    target: float | None = None  # for the speed-up
    remark: str = ""
    curve: tuple[str, int] | None = None  # the plot that it is on, and its size

    @property
    def speed_up(self) -> float | None:
        return self.peer_milliseconds and self.peer_milliseconds / self.milliseconds


def beside(work: str, ours: Timing, peer: str, theirs: Timing | None, target: float, tolerance: float = 1e-3) -> Row:
    if theirs and not math.isclose(ours.result, theirs.result, rel_tol=tolerance, abs_tol=1e-12):
        raise SystemExit(f"{work}: we got {ours.result} but {peer} got {theirs.result}")
    return Row(work, ours.milliseconds, peer, theirs and theirs.milliseconds, target)


def beside_fastest(work: str, ours: Timing, peers: dict[str, Timing | None], target: float) -> Row:
    rows = [beside(work, ours, name, theirs, target) for name, theirs in peers.items()]
    return min(rows, key=lambda row: row.peer_milliseconds or math.inf)
