"""Messages, tables and progress bars."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import rich.table
from rich.console import Console
from rich.progress import Progress, ProgressColumn

# Messages hold users' paths and names, which must not be read as markup. A log file has no width to fit.
console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def print_table(table: Table) -> None:
    grid = rich.table.Table(*table.header, box=None, pad_edge=False)
    for row in table.rows:
        grid.add_row(*row)
    console.print()
    console.print(grid)


def progress_bar(*extra_columns: ProgressColumn) -> Progress:
    return Progress(*Progress.get_default_columns(), *extra_columns, console=console)
