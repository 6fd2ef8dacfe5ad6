"""Keeps `metrics.csv`. Lightning's CSVLogger would delete it when a run is continued, and rewrites it in place."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger

from oneview.files import write_csv
from oneview.reports.results import read_history

_SAVE_SECONDS = 30


class History(Logger):
    name = "history"
    version = 0

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.rows = read_history(folder)
        self.saved_at = time.monotonic()

    @property
    def save_dir(self) -> str:
        return str(self.folder)

    def rewind(self, step: int) -> None:
        """Forget the steps that are about to be taken again."""
        self.rows = [row for row in self.rows if row["step"] < step]

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.rows.append({"step": step or 0} | {name: value for name, value in metrics.items() if name != "epoch"})
        if time.monotonic() - self.saved_at > _SAVE_SECONDS:
            self.flush()

    def log_hyperparams(self, params: Any, *_: Any, **__: Any) -> None:
        """Do nothing, as they are in `config.yaml`."""

    def flush(self) -> None:
        """Write the file. This is not `save`, as Lightning calls that after every row."""
        self.saved_at = time.monotonic()
        names = list(dict.fromkeys(name for row in self.rows for name in row))
        write_csv(self.folder / "metrics.csv", [names, *([row.get(name, "") for name in names] for row in self.rows)])

    def finalize(self, status: str) -> None:
        self.flush()
