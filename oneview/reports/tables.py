"""A comparison's table: its rounded cells, for the terminal, Markdown, LaTeX and the page. Names stay text in each."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from oneview.reports.comparison import Comparison, Summary
from oneview.reports.meanings import meaning_of
from oneview.terminal import Table, print_table, say

_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~]|(?<!\w)_|_(?!\w)")
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
_LATEX |= {"±": r"$\pm$", "↓": r"$\downarrow$", "↑": r"$\uparrow$", "→": r"$\rightarrow$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {special: f"\\{special}" for special in "&%$#_{}"}


class Cell(NamedTuple):
    text: str
    is_best: bool = False


class ScoreTable:
    """A row for each variant, and below those a row for each baseline."""

    def __init__(self, comparison: Comparison) -> None:
        self.meanings = {name: meaning for name in comparison.scores if (meaning := meaning_of(name))}
        self.header = ["variant", "runs", *map(self._title, comparison.scores), "keys that differ"]
        variants = comparison.variants
        baselines = comparison.baselines()
        # Scores on different data do not compete.
        rivals = len(variants) if len(variants) > 1 and comparison.shares_test_data else 0
        rows = [[Cell(variant.name), Cell(str(len(variant.runs)))] for variant in variants]
        rows += [[Cell(name), Cell("")] for name in baselines]
        for score in comparison.scores:
            summaries = [variant.summary(score) for variant in variants]
            summaries += [Summary(scores.get(score), None) for scores in baselines.values()]
            for row, cell in zip(rows, self._column(score, summaries, rivals), strict=True):
                row.append(cell)
        self.variants = [[*row, Cell(variant.changes)] for row, variant in zip(rows, variants, strict=False)]
        self.baselines = [[*row, Cell("")] for row in rows[len(variants) :]]

    def _title(self, score: str) -> str:
        direction = self.meanings[score].direction if score in self.meanings else None
        return f"{score} {direction.sign}" if direction else score

    def _column(self, score: str, summaries: Sequence[Summary], rivals: int) -> list[Cell]:
        """Round a column to one number of decimals. Of its first `rivals`, mark those that are best as they show."""
        decimals = _decimals([mean for mean, _ in summaries if mean is not None])
        direction = self.meanings[score].direction if score in self.meanings else None
        badness = {
            row: round(direction.badness(round(mean, decimals)), decimals)
            for row, (mean, _) in enumerate(summaries[:rivals])
            if direction and mean is not None
        }
        cells = []
        for row, summary in enumerate(summaries):
            text = " ± ".join(f"{number:.{decimals}f}" for number in summary if number is not None)
            cells.append(Cell(text or "-", row in badness and badness[row] == min(badness.values())))
        return cells

    def definitions(self) -> dict[str, str]:
        return {
            name: f"{definition} {direction.words}" if direction else definition
            for name, (direction, definition) in self.meanings.items()
        }

    def plain(self) -> Table:
        """Return it as text, with a star after each best value."""
        rows = [[f"{text} *" if is_best else text for text, is_best in row] for row in self.variants + self.baselines]
        return Table(self.header, rows)

    def show(self) -> None:
        """Print it, and say what its stars mean."""
        print_table(self.plain())
        if any(is_best for row in self.variants + self.baselines for _, is_best in row):
            say("* marks the best value in each column.")

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))

        rows = [map(Cell, self.header), *self.variants, *self.baselines]
        header, *lines = (f"| {' | '.join(_marked(row, escaped, '**%s**'))} |" for row in rows)
        notes = [f"- {escaped(name)}: {escaped(definition)}" for name, definition in self.definitions().items()]
        return "\n".join([header, "|---" * len(self.header) + "|", *lines, "", *notes]).rstrip() + "\n"

    def latex(self) -> str:
        """Return a `tabular` for the booktabs package, without the last column. The definitions follow as comments."""

        def line(row: Sequence[Cell]) -> str:
            return (
                " & ".join(_marked(row[:-1], lambda text: text.translate(str.maketrans(_LATEX)), r"\textbf{%s}"))
                + r" \\"
            )

        lines = [rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 2)}}}", r"\toprule", line([*map(Cell, self.header)])]
        for rows in filter(None, (self.variants, self.baselines)):
            lines += [r"\midrule", *map(line, rows)]
        notes = [f"% {' '.join(name.split())}: {definition}" for name, definition in self.definitions().items()]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", *notes, ""])


def _decimals(values: Sequence[float]) -> int:
    """Return how many decimals give the largest of a column's values about three digits."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0) or 1
    if largest >= 0.1:
        return 3 if largest < 10 else 1 if largest < 1000 else 0
    return min(2 - math.floor(math.log10(largest)), 10)


def _marked(row: Iterable[Cell], escape: Callable[[str], str], bold: str) -> list[str]:
    return [bold % escape(text) if is_best else escape(text) for text, is_best in row]
