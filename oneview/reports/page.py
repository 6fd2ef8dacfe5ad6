"""Writes a comparison's files. Its page has no scripts and nothing to fetch."""

from collections import defaultdict
from itertools import cycle
from pathlib import Path
from typing import Any

from oneview.files import write_csv, write_text
from oneview.pages import png_url, write_page
from oneview.reports.comparison import Comparison, Curve
from oneview.reports.tables import ScoreTable
from oneview.terminal import say

_COLORS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000", "#999", "#7b3294", "#8c510a"
_WIDTH = 320  # of a plot
_HEIGHT = 180


def write_reports(comparison: Comparison, folder: Path) -> None:
    table = ScoreTable(comparison)
    write_text(folder / "table.md", table.markdown())
    write_text(folder / "table.tex", table.latex())
    write_csv(folder / "table.csv", comparison.numbers())
    write_page(
        folder / "report.html",
        Path(__file__).with_suffix(".html"),
        table=table,
        colors=dict(zip((variant.name for variant in comparison.variants), cycle(_COLORS), strict=False)),
        plots={name: _plot(curves) for name, curves in comparison.curves().items()},
        pictures=_final_pictures(comparison),
        width=_WIDTH,
        height=_HEIGHT,
    )
    say(f"\nCurves and pictures: {folder / 'report.html'}. Beside it, the table as Markdown, CSV and LaTeX.")


def _plot(curves: dict[str, Curve]) -> dict[str, Any]:
    """Return the axes' ranges, and each variant's points in the plot's pixels."""
    last_step = max(max(curve.steps) for curve in curves.values()) or 1
    low = min(min(curve.values) for curve in curves.values())
    high = max(max(curve.values) for curve in curves.values())
    lines = {
        name: [
            {
                "x": round(_WIDTH * step / last_step, 1),
                "y": round(_HEIGHT * (high - value) / (high - low or 1), 1),
                "reading": f"{value:.4g} at step {step:,.0f}",
            }
            for step, value in zip(curve.steps, curve.values, strict=True)
        ]
        for name, curve in curves.items()
    }
    return {"last_step": last_step, "low": low, "high": high, "lines": lines}


def _final_pictures(comparison: Comparison) -> dict[str, dict[str, str]]:
    """Return the pictures of each variant's first run, by the picture's name and then by variant."""
    pictures = defaultdict[str, dict[str, str]](dict)
    for variant in comparison.variants:
        folder = variant.runs[0].folder.resolve()
        for path in sorted(folder.glob("media/final/*.png")):
            if path.resolve().is_relative_to(folder):  # a link must not put some other file into the page
                pictures[path.stem][variant.name] = png_url(path.read_bytes())
    return pictures
