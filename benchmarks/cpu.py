"""`make bench`: the public functions and commands beside their peers, on the same inputs and cores."""

import argparse
import platform
from collections import defaultdict
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.rows import Row
from oneview.files import write_json
from oneview.terminal import Table, print_table, say

# The commands go first, while this process is small, as a child's peak memory starts from its parent's.
PARTS = ("waits", "neighbors", "raster", "toolkit", "meshes", "steps")


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def table(rows: list[Row]) -> Table:
    """Lay the rows out for the terminal."""
    cells = []
    for row in rows:
        remark = row.remark
        if row.peer_milliseconds is None:
            comparison = ["", ""]
            if row.peer and not remark:
                remark = "the peer is not installed"
        else:
            comparison = [_figure(row.peer_milliseconds), f"{_figure(row.speed_up)}x"]
        cells.append([row.work, _figure(row.milliseconds), row.peer, *comparison, remark])
    return Table(["work", "oneview, ms", "peer", "peer, ms", "speed-up", ""], cells)


def plot(rows: list[Row], path: Path) -> None:
    """Save a plot of time against size for each curve that the rows name, if they name any."""
    from matplotlib.figure import Figure

    curves = defaultdict(list)
    for row in rows:
        if row.curve:
            name, size = row.curve
            curves[name].append((size, row.milliseconds, row.peer_milliseconds))
    if not curves:
        return
    figure = Figure((4.5 * len(curves), 3.2), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        sizes, ours, theirs = zip(*points, strict=True)
        axes.loglog(sizes, theirs, "o-", color="grey", label="the fastest peer")
        axes.loglog(sizes, ours, "o-", label="oneview")
        axes.set(xlabel=name, ylabel="ms")
        axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def _machine() -> dict[str, object]:
    import torch  # only now, so that this process is small while the commands are timed

    cpu = f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}"
    versions = {name: version(name) for name in ("torch", "numba", "scipy", "pykdtree")}
    return {"cpu": cpu, "threads": torch.get_num_threads(), **versions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
    parser.add_argument("--out", type=Path, default=Path("runs/bench"), help="for results.json and times.png")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")

    rows: list[Row] = []
    for part in PARTS:
        if options.parts and part not in options.parts:
            continue
        say(f"\nTiming {part}")
        new_rows = list(import_module(f"benchmarks.{part}").rows())
        print_table(table(new_rows))
        rows += new_rows

    records = [row._asdict() | {"speed_up": row.speed_up} for row in rows]
    write_json(options.out / "results.json", {"machine": _machine(), "rows": records}, indent=1)
    plot(rows, options.out / "times.png")
    say(f"\nWrote {options.out / 'results.json'}")


if __name__ == "__main__":
    main()
