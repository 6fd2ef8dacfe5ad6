"""What happens to the files of a collection that cannot be used."""

from collections.abc import Mapping

from oneview.datamodules.splits import POOL, Selection
from oneview.errors import InputError
from oneview.terminal import listing, say

# Large collections hold a few bad files, as synface does. More than this share means a wrong setting.
_MOST_SKIPPED = 0.05


def report_skipped(reasons: list[str], total: int, kind: str) -> None:
    """Name what is left out of a collection, or stop if it is more than a few."""
    summary = f"{len(reasons):,} of {total:,} {kind}"
    if len(reasons) > _MOST_SKIPPED * total:
        raise InputError(f"{summary} cannot be used. Correct or remove them:{listing(reasons)}")
    if reasons:
        say(f"Leaving out {summary}:{listing(reasons)}")


def skipped_by_split(selections: Mapping[str, Selection], reasons: Mapping[str, list[str]]) -> dict[str, int]:
    """Count each split's unusable files, from each source's `reasons`. Those of a pool count as train's."""
    return {
        split: 0 if source == POOL and split != "train" else len(reasons[source])
        for split, (source, _) in selections.items()
    }
