"""Groups runs that differ only in their seed, and sums each group up."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from oneview.errors import InputError
from oneview.reports.meanings import BASELINES
from oneview.reports.results import Run, differences, read_history

_CURVE_POINTS = 100


class Curve(NamedTuple):
    steps: list[float]
    values: list[float]


class Summary(NamedTuple):
    mean: float | None
    spread: float | None  # the sample standard deviation


class Variant(NamedTuple):
    name: str
    changes: str  # from the first variant
    runs: list[Run]

    def summary(self, score: str) -> Summary:
        """Sum a score up over the runs. One that any run lacks has no mean."""
        values = [run.scores[score] for run in self.runs if score in run.scores]
        if len(values) < len(self.runs):
            return Summary(None, None)
        return Summary(fmean(values), stdev(values) if len(values) > 1 else None)


class Comparison:
    def __init__(self, runs: Sequence[Run], scores: Sequence[str] = ()) -> None:
        known = dict.fromkeys(name for run in runs for name in run.scores)
        if unknown := [name for name in scores if name not in known]:
            raise InputError(f"No run has the score {unknown[0]}. The choices: {', '.join(known)}.")
        headlines = [name for run in runs for name in run.record["headline_scores"] if name in known]
        of_baselines = {name + ending for name in headlines for ending in BASELINES}  # which become rows
        self.scores = list(dict.fromkeys(scores or (name for name in headlines if name not in of_baselines)))
        self.variants = _group(runs)

    @property
    def shares_test_data(self) -> bool:
        return len({variant.runs[0].test_data for variant in self.variants}) == 1

    def baselines(self) -> dict[str, dict[str, float]]:
        """Return the scores of the baselines that the runs have scored, once for each set of test data."""
        first_on_data = {variant.runs[0].test_data: variant for variant in reversed(self.variants)}.values()
        baselines = {}
        for variant in [variant for variant in self.variants if variant in first_on_data]:
            stored = variant.runs[0].scores
            for ending, name in BASELINES.items():
                if scores := {score: stored[score + ending] for score in self.scores if score + ending in stored}:
                    baselines[name if self.shares_test_data else f"{name}, on the data of {variant.name}"] = scores
        return baselines

    def numbers(self) -> list[Sequence[object]]:
        """Return a header, and each variant's unrounded scores."""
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
