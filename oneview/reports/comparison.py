"""Groups runs that differ only in their seed, and sums each group up."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from oneview.errors import InputError
from oneview.reports.results import Run, differences, read_history
from oneview.terminal import Table

_CURVE_POINTS = 100


class Curve(NamedTuple):
    steps: list[float]
    values: list[float]


class Variant(NamedTuple):
    name: str
    changes: str  # from the first variant
    runs: list[Run]

    def summary(self, score: str) -> tuple[float | None, float | None]:
        """Return the mean and the sample standard deviation. A score that any run lacks has neither."""
        values = [run.scores[score] for run in self.runs if score in run.scores]
        if len(values) < len(self.runs):
            return None, None
        return fmean(values), stdev(values) if len(values) > 1 else None


class Comparison:
    def __init__(self, runs: Sequence[Run], scores: Sequence[str] = ()) -> None:
        known = dict.fromkeys(name for run in runs for name in run.scores)
        if unknown := [name for name in scores if name not in known]:
            raise InputError(f"No run has the score {unknown[0]}. The choices: {', '.join(known)}.")
        headlines = [name for run in runs for name in run.record["headline_scores"] if name in known]
        self.scores = list(dict.fromkeys(scores or headlines))
        self.variants = _group(runs)

    def table(self) -> Table:
        def cell(mean: float | None, spread: float | None) -> str:
            if mean is None:
                return "-"
            return f"{mean:.4g}" if spread is None else f"{mean:.4g} ± {spread:.2g}"

        rows = []
        for variant in self.variants:
            cells = [cell(*variant.summary(name)) for name in self.scores]
            rows.append([variant.name, str(len(variant.runs)), *cells, variant.changes])
        return Table(["variant", "runs", *self.scores, "differs from the first in"], rows)

    def numbers(self) -> list[Sequence[object]]:
        """Return the same table unrounded, after a header."""
        columns = [column for name in self.scores for column in (name, f"{name}_std")]
        rows: list[Sequence[object]] = [["variant", "runs", *columns, "changes"]]
        for variant in self.variants:
            numbers = [number for name in self.scores for number in variant.summary(name)]
            rows.append([variant.name, len(variant.runs), *numbers, variant.changes])
        return rows

    def curves(self) -> dict[str, dict[str, Curve]]:
        """Return the mean curve over the seeds, by logged name and then by variant."""
        curves = defaultdict[str, dict[str, Curve]](dict)
        for variant in self.variants:
            rows = [row for run in variant.runs for row in read_history(run.folder)]
            for name in ("train/loss", *(f"val/{score}" for score in self.scores)):
                curve = _mean_curve(rows, name)
                if curve.steps:
                    curves[name][variant.name] = curve
        return dict(curves)


class _RowKey(NamedTuple):
    """What the runs of one row share."""

    name: str
    changes: str
    test_data: tuple
    training_data: str | None
    repeat: int = 0  # a repeated seed is no evidence of spread, so each repeat gets a row of its own


def _group(runs: Sequence[Run]) -> list[Variant]:
    """Put runs together that have one name, the same settings and the same data."""
    differing = differences([run.config for run in runs], comparing=True)
    rows = defaultdict[_RowKey, list[Run]](list)
    seen = Counter[tuple[_RowKey, object]]()
    for number, run in enumerate(runs):
        name = str(run.config.get("variant") or run.config.get("name"))
        changes = [f"{key}={values[number]}" for key, values in differing.items() if values[number] != values[0]]
        row = _RowKey(name, " ".join(changes + _data_changes(run, runs[0])), run.test_data, run.training_data)
        seed = run.config.get("seed")
        rows[row._replace(repeat=seen[row, seed])].append(run)
        seen[row, seed] += 1

    names = [row.name for row in rows]
    variants = []
    for position, (row, members) in enumerate(rows.items()):
        ordinal = names[: position + 1].count(row.name)
        title = row.name if names.count(row.name) == 1 else f"{row.name} ({ordinal})"
        variants.append(Variant(title, row.changes, members))
    return variants


def _data_changes(run: Run, first: Run) -> list[str]:
    changes = []
    if run.test_data != first.test_data:
        is_known = run.test_data[0] and first.test_data[0]
        changes.append("[other test data]" if is_known else "[test data not known to be the same]")
    if run.training_data and first.training_data and run.training_data != first.training_data:
        changes.append("[other training data]")
    return changes


def _mean_curve(rows: list[dict[str, float]], name: str) -> Curve:
    """Average a logged value over each stretch of steps, so that the curve has a limited number of points."""
    stretch = max((row["step"] for row in rows), default=0) // _CURVE_POINTS + 1
    by_stretch = defaultdict(list)
    for row in rows:
        if math.isfinite(row.get(name, math.nan)):
            by_stretch[row["step"] // stretch].append(row)
    stretches = [by_stretch[key] for key in sorted(by_stretch)]
    steps = [fmean(row["step"] for row in members) for members in stretches]
    return Curve(steps, [fmean(row[name] for row in members) for members in stretches])
