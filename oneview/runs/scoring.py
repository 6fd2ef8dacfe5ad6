"""Scores a module on its test split, and writes down the results and what they were measured on."""

import math
from pathlib import Path
from typing import NamedTuple

from oneview.datamodules.base import DataModule
from oneview.datamodules.inventory import digest_of
from oneview.files import write_csv, write_json
from oneview.lightning_modules.base import PaperModule
from oneview.runs.data_record import count_trained_on
from oneview.runs.folder import update_record
from oneview.runs.recording import Recording
from oneview.terminal import print_table, say


class Result(NamedTuple):
    folder: Path
    scores: dict[str, float]


def score(recording: Recording, module: PaperModule, data: DataModule) -> Result:
    folder, trainer, tracker = recording
    logged = trainer.test(module, datamodule=data, verbose=False)[0]
    scores = {name.removeprefix("test/"): value for name, value in logged.items()}
    provenance = data.provenance(scores)
    skipped = module.skipped_scores(scores)
    scores |= provenance.facts

    numbers = sorted(set(map(int, module.sample_scores.get("number", range(len(data.dataset("test")))))))
    trained_on = count_trained_on(module, data, numbers)
    if trained_on is not None:
        scores["trained_on"] = trained_on
    if not trainer.is_global_zero:
        return Result(folder, scores)

    if module.sample_scores:
        _write_sample_scores(folder / "samples.csv", module.sample_scores, data)
    seen = None if module.trained_on is None else digest_of(module.trained_on)
    update_record(folder, {"scored_on": provenance.description, "skipped_scores": skipped, "trained_on_digest": seen})
    write_json(folder / "scores.json", scores, indent=2)  # last, as it marks the run as finished
    if tracker:
        tracker.attempt(lambda run: run.summary.update(scores | {"scored_on": provenance.description}))

    say(f"\nScores on {provenance.description}")
    say(_describe_overlap(trained_on, len(numbers)))
    for table in module.tabulate(scores):
        print_table(table)
    say("")
    for reason in dict.fromkeys(skipped.values()):
        say(f"Skipped {', '.join(name for name in skipped if skipped[name] == reason)}: {reason}.")
    say(f"Scores: {folder / 'scores.json'}\nPictures: {folder / 'media/final'}")
    return Result(folder, scores)


def _describe_overlap(trained_on: int | None, scored: int) -> str:
    if trained_on is None:
        return "There is no record of whether any of them were trained on."
    if trained_on == 0:
        return "None of them was trained on."
    return f"{trained_on:,} of the {scored:,} were trained on, so these are not scores of unseen data."


def _write_sample_scores(path: Path, columns: dict[str, list], data: DataModule) -> None:
    """Write a row for each sample or object, by its name. An undefined score is an empty cell."""
    names = [name for name in columns if name != "number" and not all(map(_is_undefined, columns[name]))]
    rows: list[list[object]] = [["sample", *names]]
    for row, number in sorted(enumerate(columns["number"]), key=lambda pair: pair[1]):
        rows.append([data.sample_name("test", int(number)), *(_as_cell(columns[name][row]) for name in names)])
    write_csv(path, rows)


def _is_undefined(value: object) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _as_cell(value: object) -> object:
    if _is_undefined(value):
        return ""
    return float(f"{value:.7g}") if isinstance(value, float) else value  # the digits that float32 has
