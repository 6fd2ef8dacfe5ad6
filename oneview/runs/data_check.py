"""`oneview data check`."""

from functools import cache
from pathlib import Path

from oneview.config import Config
from oneview.errors import InputError
from oneview.files import atomic, check_unused, write_text
from oneview.papers import find_paper
from oneview.runs.folder import next_numbered_folder
from oneview.terminal import full_listing, print_table, say


def check_data(config: Config) -> None:
    """Read every file, name the bad ones, and draw some samples. A list too long to print goes into a file."""
    check_unused(config.run.dir, "run.dir")

    @cache
    def folder() -> Path:
        """Make the folder only once there is something to put in it."""
        return (config.run.dir or next_numbered_folder(Path("runs", config.name, "checks"))).expanduser()

    problems: list[str] = []
    token = full_listing.set(problems)
    try:
        data = find_paper(config.paper).datamodule(config.data, config.seed)
        if not data.parts:
            raise InputError(data.explain_missing("train"))
        print_table(data.summary())
    finally:
        full_listing.reset(token)
        if problems:
            write_text(folder() / "problems.txt", "".join(f"{problem}\n" for problem in problems))
            say(f"All {len(problems):,} problems are in {folder() / 'problems.txt'}")

    for split in ("train", "test"):
        if split not in data.parts:
            say(f"\nThis cannot be trained on as it is. {data.explain_missing(split)}")
    with atomic(folder() / "preview.png") as partial:
        data.preview().save(partial)
    say(f"\nCheck that the labels line up in {folder() / 'preview.png'}")
