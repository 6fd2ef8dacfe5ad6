"""A comparison as Markdown, CSV, LaTeX and HTML. Names stay text in each."""

import re
from collections.abc import Iterable
from pathlib import Path

from oneview.files import write_csv, write_text
from oneview.reports.comparison import Comparison
from oneview.reports.page import write_report
from oneview.terminal import Table, say

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~]|(?<!\w)_|_(?!\w)")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$", "\n": " "}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {special: f"\\{special}" for special in "&%$#_{}"}


def markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        escaped = (_MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    return "".join([line(table.header), "|---" * len(table.header) + "|\n", *map(line, table.rows)])


def latex(table: Table) -> str:
    """Return a `tabular` for the booktabs package."""
    header, *rows = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    begin = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    return "\n".join([begin, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def write_reports(comparison: Comparison, folder: Path) -> None:
    table = comparison.table()
    write_text(folder / "table.md", markdown(table))
    write_text(folder / "table.tex", latex(Table(table.header[:-1], [row[:-1] for row in table.rows])))
    write_csv(folder / "table.csv", comparison.numbers())
    write_report(folder / "report.html", comparison)
    say(f"\nCurves and pictures: {folder / 'report.html'}. Beside it, the table as Markdown, CSV and LaTeX.")
