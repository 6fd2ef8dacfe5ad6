"""Messages, tables and progress bars."""

import sys
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import NamedTuple

import rich.table
from rich.console import Console
from rich.progress import Progress, ProgressColumn

# Messages hold users' paths and names, which must not be read as markup. A log file has no width to fit.
console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)

_MOST_LISTED = 10

# `oneview data check` sets this to a list, which then collects in full whatever a message has to cut short.
full_listing = ContextVar[list[str] | None]("full_listing", default=None)


def say(message: str) -> None:
    console.print(message, soft_wrap=True)


def listing(problems: Iterable[str]) -> str:
    """Return indented lines to end a message with. A long list is cut to some examples and a count."""
    lines = list(dict.fromkeys(problems))
    if len(lines) > _MOST_LISTED:
        if (collected := full_listing.get()) is not None:
            collected += lines
        lines = [*lines[:_MOST_LISTED], f"and {len(lines) - _MOST_LISTED:,} more"]
    return "".join(f"\n  {line}" for line in lines)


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
