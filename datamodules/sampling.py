"""The order of training samples. Those of a step depend only on the seed, and not on the ranks or loader workers."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import Dataset, DistributedSampler


class Draw(NamedTuple):
    """What a training dataset is indexed by."""

    sample: int
    seed: int  # for this draw's augmentation, so that it does not depend on which worker loads it


class Grouping(NamedTuple):
    """Sorts the samples within each optimiser step, so that like ones share a device's batch."""

    keys: Sequence[float]  # of each sample
    step_size: int
    ranks: int


class ShuffledPasses(Dataset):
    """A training dataset, indexed by the position in an endless run of shuffled passes over it."""

    def __init__(self, dataset: Any, seed: int, grouping: Grouping | None = None) -> None:
        self.dataset = dataset
        self.seed = seed
        self.grouping = grouping

    def __len__(self) -> int:
        return len(self.dataset)

    def draw(self, position: int) -> Draw:
        if self.grouping is None:
            return self._shuffled(position)
        keys, step_size, ranks = self.grouping
        place = position % step_size
        step = [self._shuffled(position - place + offset) for offset in range(step_size)]
        step.sort(key=lambda draw: keys[draw.sample])
        turn, rank = divmod(place, ranks)  # the ranks take the positions in turn, and each gets one run of the order
        return step[rank * (step_size // ranks) + turn]

    def _shuffled(self, position: int) -> Draw:
        pass_number, offset = divmod(position, len(self))
        order, seeds = _shuffle(self.seed, len(self), pass_number)
        return Draw(int(order[offset]), int(seeds[offset]))

    def __getitems__(self, positions: Sequence[int]) -> Any:
        draws = [self.draw(position) for position in positions]
        if hasattr(self.dataset, "__getitems__"):
            return self.dataset.__getitems__(draws)
        return [self.dataset[draw] for draw in draws]


@lru_cache(2)
def _shuffle(seed: int, size: int, pass_number: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng([seed, pass_number])
    return random.permutation(size), random.integers(2**62, size=size)


class RankSampler(DistributedSampler):
    """Yields one rank's positions. It is a `DistributedSampler` so that Lightning does not divide it again.

    Args:
        positions: those of the first epoch.
        epoch_size: how far they move on with each epoch.
        skipped: how many of them were taken before the run was stopped. They still count in the length.
    """

    def __init__(self, positions: range, epoch_size: int = 0, skipped: int = 0) -> None:
        self.positions = positions
        self.epoch_size = epoch_size
        self.epoch = 0
        self.skipped = skipped

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[int]:
        for position in self.positions[self.skipped :]:
            yield self.epoch * self.epoch_size + position


def rows_and_seeds(indices: Sequence[Draw | int]) -> np.ndarray:
    """Return (2, B), for datasets that fetch a whole batch at once. A sample that is being scored is its own seed."""
    return np.array([index if isinstance(index, Draw) else (index, index) for index in indices]).T


def already_batched(batch: Any) -> Any:
    """Collate for a dataset that fetches a whole batch at once."""
    return batch
