"""Groups runs that differ only in their seed, and sums each group up."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from oneview.errors import InputError
from oneview.reports.results import Run, differences, read_history
from oneview.terminal import Table

Curve = tuple[Sequence[float], Sequence[float]]  # steps, values

_CURVE_POINTS = 100


class Variant(NamedTuple):
    name: str
    changes: str  # from the first variant
    runs: list[Run]

    def summary(self, score: str) -> tuple[float | None, float | None]:
        """The mean and the sample standard deviation. A score that any run lacks has neither."""
        values = [run.scores[score] for run in self.runs if score in run.scores]
        if len(values) < len(self.runs):
            return None, None
        return fmean(values), stdev(values) if len(values) > 1 else None


class Comparison:
    def __init__(self, runs: Sequence[Run], scores: Sequence[str] = ()) -> None:
        known = dict.fromkeys(name for run in runs for name in run.scores)
        if unknown := [name for name in scores if name not in known]:
            raise InputError(f"No run has the score {unknown[0]}. The choices: {', '.join(known)}.")
        self.scores = list(dict.fromkeys(scores or (n for run in runs for n in run.headline_scores if n in known)))
        differing, groups = differences([run.config for run in runs], comparing=True), defaultdict(list)
        seen = Counter[tuple]()
        for number, run in enumerate(runs):
            changes = " ".join(f"{key}={own[number]}" for key, own in differing.items() if own[number] != own[0])
            name = str(run.config.get("variant") or run.config.get("name"))
            seen[same := (name, changes, run.config.get("seed"))] += 1  # a repeated seed is no evidence of spread
            groups[name, changes, seen[same]].append(run)
        names = [name for name, *_ in groups]
        self.variants = [
            Variant(name if names.count(name) == 1 else f"{name} ({names[:number].count(name) + 1})", changes, own)
            for number, ((name, changes, _), own) in enumerate(groups.items())
        ]

    def table(self) -> Table:
        def cell(mean: float | None, spread: float | None) -> str:
            return "-" if mean is None else f"{mean:.4g}" + ("" if spread is None else f" ± {spread:.2g}")

        rows = [
            [v.name, str(len(v.runs)), *(cell(*v.summary(name)) for name in self.scores), v.changes]
            for v in self.variants
        ]
        return Table(["variant", "runs", *self.scores, "differs from the first in"], rows)

    def numbers(self) -> list[Sequence[object]]:
        """The same, unrounded, after a header."""
        header = ["variant", "runs", *(name + end for name in self.scores for end in ("", "_std")), "changes"]
        rows = [
            [v.name, len(v.runs), *(n for name in self.scores for n in v.summary(name)), v.changes]
            for v in self.variants
        ]
        return [header, *rows]

    def curves(self) -> dict[str, dict[str, Curve]]:
        """By logged name and variant: the mean over the seeds, and over stretches of steps if there are many."""
        curves = defaultdict[str, dict[str, Curve]](dict)
        for variant in self.variants:
            rows = [row for run in variant.runs for row in read_history(run.folder)]
            stretch = max((row["step"] for row in rows), default=0) // _CURVE_POINTS + 1
            for name in ("train/loss", *(f"val/{score}" for score in self.scores)):
                points = defaultdict(list)
                for row in rows:
                    if math.isfinite(row.get(name, math.nan)):
                        points[row["step"] // stretch].append((row["step"], row[name]))
                if means := sorted(tuple(map(fmean, zip(*own, strict=True))) for own in points.values()):
                    curves[name][variant.name] = [step for step, _ in means], [value for _, value in means]
        return dict(curves)
