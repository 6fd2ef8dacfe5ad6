"""A run's record of its data: a digest of each split, and which samples its weights have seen."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oneview.datamodules.base import DataModule
from oneview.datamodules.inventory import digest_of
from oneview.errors import InputError
from oneview.lightning_modules.base import PaperModule
from oneview.runs.folder import read_record


def describe_data(data: DataModule) -> dict[str, dict[str, Any]]:
    """Return each split's size and digest. A DataModule that keeps no inventory has no digests."""
    record = {}
    for split, dataset in data.parts.items():
        inventory = data.inventory(split)
        record[split] = {"samples": len(dataset), "digest": None if inventory is None else digest_of(inventory.files)}
    return record


def check_same_data(folder: Path, data: DataModule) -> None:
    """Refuse to continue a run on data that has changed. Runs of format 1 have no record to go by."""
    earlier = read_record(folder).get("data")
    now = describe_data(data)
    if earlier is None or earlier == now:
        return
    changes = []
    for split in sorted(earlier.keys() | now.keys()):
        if earlier.get(split) != now.get(split):
            before, after = (record[split]["samples"] if split in record else 0 for record in (earlier, now))
            change = "has other files or labels" if before == after else f"had {before:,} samples, and has {after:,}"
            changes.append(f"the {split} part {change}")
    raise InputError(
        f"The data has changed since {folder} was started: {'; '.join(changes)}. Restore it, or choose another "
        f"run.dir. With run.init_from={folder}, the new run starts from this one's weights."
    )


def validates_on_test_data(data: DataModule) -> bool:
    """Say whether the val split stands in for a missing test one, so that it must not choose the weights."""
    record = describe_data(data)
    return "val" in record and record["val"]["digest"] is not None and record["val"] == record["test"]


def count_trained_on(module: PaperModule, data: DataModule, numbers: Sequence[int]) -> int | None:
    """Return how many of these test samples the module was trained on, or None if there is no telling."""
    inventory = data.inventory("test")
    if module.trained_on is None or inventory is None:
        return None
    count = int(np.isin(inventory.contents[list(numbers)], module.trained_on).sum())
    return count if count or module.history_is_known else None
