"""A comparison as one HTML page, with no scripts and nothing to fetch."""

import base64
from collections import defaultdict
from html import escape
from itertools import cycle

from oneview.reports.comparison import Comparison, Curve

_COLORS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000", "#999", "#7b3294", "#8c510a"
_WIDTH, _HEIGHT = 320, 180
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2rem; color: #222 }
table { border-collapse: collapse } td, th { padding: .3rem .8rem; border-bottom: 1px solid #ccc; text-align: left }
td:not(:last-child) { white-space: nowrap }
section { display: flex; flex-wrap: wrap; gap: 1rem } figure { margin: 0 } figcaption { font-weight: 600 }
img { width: min(44vw, 900px) } svg { width: 400px; font-size: 11px }
"""


def html_report(comparison: Comparison) -> str:
    colors = dict(zip((variant.name for variant in comparison.variants), cycle(_COLORS), strict=False))
    header, rows = comparison.table()
    parts = ['<!doctype html><html lang="en"><meta charset="utf-8"><title>Comparison</title>']
    parts += [f'<link rel="icon" href="data:,"><style>{_STYLE}</style><h1>Comparison</h1>']
    parts += [
        "<p>Means over the runs, ± their standard deviation.</p><table><tr><th>",
        *(f"<th>{escape(c)}" for c in header),
    ]
    for row, color in zip(rows, colors.values(), strict=True):
        parts += [f'<tr><td style="color: {color}">■', *(f"<td>{escape(cell)}" for cell in row)]
    parts += ["</table><h2>Curves, by step</h2><section>"]
    parts += [_figure(name, _plot(curves, colors)) for name, curves in comparison.curves().items()] + ["</section>"]

    pictures = defaultdict(list)
    for variant in comparison.variants:
        folder = variant.runs[0].folder.resolve()
        for path in sorted(folder.glob("media/final/*.png")):
            if path.resolve().is_relative_to(folder):  # a link must not put some other file into the page
                source = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
                pictures[path.stem].append(_figure(variant.name, f'<img alt="" src="{source}">'))
    parts += [f"<h2>{escape(name)}</h2><section>{''.join(figures)}</section>" for name, figures in pictures.items()]
    return "\n".join([*parts, "</html>\n"])


def _figure(caption: str, content: str) -> str:
    return f"<figure><figcaption>{escape(caption)}</figcaption>{content}</figure>"


def _plot(curves: dict[str, Curve], colors: dict[str, str]) -> str:
    last = max(max(steps) for steps, _ in curves.values()) or 1
    low, high = (pick(pick(values) for _, values in curves.values()) for pick in (min, max))
    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="none" stroke="#ccc"/>']
    for share in (0, 0.5, 1):
        parts += [
            f'<text x="-5" y="{_HEIGHT * (1 - share) + 4}" text-anchor="end">{low + share * (high - low):.4g}</text>'
        ]
        parts += [f'<text x="{_WIDTH * share}" y="{_HEIGHT + 15}" text-anchor="middle">{share * last:,.0f}</text>']
    for name, (steps, values) in curves.items():
        points = [
            f"{_WIDTH * x / last:.1f},{_HEIGHT * (high - y) / (high - low or 1):.1f}"
            for x, y in zip(steps, values, strict=True)
        ]
        width = 2 if len(points) > 1 else 7  # a lone point is a line of no length, with round ends
        line = f'd="M{"L".join([points[0], *points])}" stroke="{colors[name]}" stroke-width="{width}"'
        parts += [f'<path {line} fill="none" stroke-linecap="round"><title>{escape(name)}</title></path>']
    return f'<svg viewBox="-55 -10 {_WIDTH + 80} {_HEIGHT + 32}">{"".join(parts)}</svg>'
