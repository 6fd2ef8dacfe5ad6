"""One line of the results."""

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # it brings in PyTorch
    from benchmarks.timing import Timing


class Row(NamedTuple):
    """Our time for one job, and a peer's."""

    work: str
    milliseconds: float
    peer: str = ""
    peer_milliseconds: float | None = None  # None if the peer is not installed
    remark: str = ""
    curve: tuple[str, int] | None = None  # the plot that it is on, and its size

    @property
    def speed_up(self) -> float | None:
        """How many times faster than the peer we are, or None without a peer."""
        if self.peer_milliseconds is None:
            return None
        return self.peer_milliseconds / self.milliseconds


def beside(work: str, ours: Timing, peer: str, theirs: Timing | None, tolerance: float = 1e-3) -> Row:
    """Put our timing beside a peer's, and stop if their answers differ by more than the relative `tolerance`."""
    if theirs is None:
        return Row(work, ours.milliseconds, peer)
    if not math.isclose(ours.result, theirs.result, rel_tol=tolerance, abs_tol=1e-12):
        raise SystemExit(f"{work}: we got {ours.result} but {peer} got {theirs.result}")
    return Row(work, ours.milliseconds, peer, theirs.milliseconds)


def beside_fastest(work: str, ours: Timing, peers: dict[str, Timing | None]) -> Row:
    """Check our answer against every peer's, and put our timing beside the fastest."""
    rows = [beside(work, ours, name, theirs) for name, theirs in peers.items()]
    return min(rows, key=lambda row: row.peer_milliseconds or math.inf)
