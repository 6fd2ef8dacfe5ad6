"""What the papers' torchmetrics share."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


class RowMetric(Metric):
    """Keeps tables, with a row for each sample or object, and gathers them from every rank."""

    full_state_update = False

    def __init__(self, **tables: Sequence[str]) -> None:
        """Each keyword names a table, and gives its columns."""
        super().__init__()
        self.column_names = tables
        for table in tables:
            self.add_state(table, [], "cat")

    def add_rows(self, table: str, rows: Tensor) -> None:
        """Add (N, columns). They are kept flat, as a rank with no rows sends a flat empty tensor."""
        getattr(self, table).append(rows.float().flatten())

    def columns(self, table: str) -> dict[str, Tensor]:
        state = getattr(self, table)
        names = self.column_names[table]
        values = dim_zero_cat(state) if len(state) else torch.zeros(0, device=self.device)
        return dict(zip(names, values.view(-1, len(names)).T, strict=True))

    def by_sample(self) -> dict[str, list]:
        """Return the columns of `samples.csv`. The one called `number` is the sample's position in its split."""
        return {name: column.tolist() for name, column in self.columns("samples").items()}


def finite_scores(scores: dict[str, Tensor]) -> dict[str, Tensor]:
    """Leave out the scores that are undefined."""
    return {name: value.float() for name, value in scores.items() if value.isfinite()}
