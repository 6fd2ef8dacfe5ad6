"""What every DataModule shares: a global batch, a reproducible stream of samples, and unpadded evaluation."""

import math
import os
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice, zip_longest
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from filelock import FileLock
from lightning import LightningDataModule
from omegaconf import MISSING
from PIL import Image
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from oneview.errors import InputError
from oneview.files import cache_folder, digest
from oneview.limits import AtLeast
from oneview.terminal import Table, say

PREVIEWS = 8
problems_shown = ContextVar("problems_shown", default=20)  # in one message. `oneview data check` shows all
# Large collections hold a few bad files, as synface does. More than this share means a wrong setting.
_MOST_SKIPPED = 0.05


@dataclass
class DataConfig:
    root: Path = MISSING
    # Samples in one optimiser step, over all devices and accumulated batches.
    batch_size: Annotated[int, AtLeast(1)] = 16
    # The most that a device takes at once. Gradients are accumulated to make up the rest.
    device_batch_size: Annotated[int | None, AtLeast(1)] = None
    workers: Annotated[int, AtLeast(0)] = 4  # loader processes for each device

    def accumulated_batches(self, ranks: int, at_least: int) -> int:
        """How many batches on each rank make one optimiser step."""
        if self.batch_size % (ranks * at_least):
            raise InputError(
                f"data.batch_size={self.batch_size} is the global batch, so it must be a multiple of "
                f"{ranks} devices x trainer.accumulate_grad_batches={at_least}. Change one of them."
            )
        share = self.batch_size // ranks
        fewest = max(at_least, math.ceil(share / (self.device_batch_size or share)))
        return next(batches for batches in range(fewest, share + 1) if share % batches == 0)


@dataclass
class Provenance:
    """What a set of scores was measured on."""

    description: str
    facts: dict[str, float] = field(default_factory=dict)  # stored beside the scores


class Draw(NamedTuple):
    """What a training dataset is indexed by."""

    sample: int
    seed: int  # for this draw's augmentation, so that it does not depend on which worker loads it


def rows_and_seeds(indices: Sequence[Draw | int]) -> np.ndarray:
    """(2, B), for datasets that fetch a whole batch at once. A sample that is being scored is its own seed."""
    return np.array([index if isinstance(index, Draw) else (index, index) for index in indices]).T


def already_batched(batch: Any) -> Any:
    """Such a dataset's `collate`."""
    return batch


class _Share(DistributedSampler):
    """One rank's samples. Lightning would divide any other kind of sampler among the ranks again."""

    def __init__(self, numbers: range) -> None:
        self.numbers, self.epoch = numbers, 0

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.numbers)


class TrainingStream(_Share):
    """One rank's share of an endless run of shuffled passes. It depends only on the seed, not the number of ranks."""

    def __init__(self, size: int, length: int, seed: int, rank: int, ranks: int, start: int = 0) -> None:
        """`length` and `start` count this rank's draws. Those before `start` were made before the run was stopped."""
        super().__init__(range(length))
        self.size, self.seed, self.rank, self.ranks, self.start = size, seed, rank, ranks, start

    def __iter__(self) -> Iterator[Draw]:
        passes, into = divmod((self.epoch * len(self) + self.start) * self.ranks + self.rank, self.size)
        return islice(islice(self._draws(passes), into, None, self.ranks), len(self) - self.start)

    def _draws(self, first_pass: int) -> Iterator[Draw]:
        for number in count(first_pass):
            random = np.random.default_rng([self.seed, number])
            order, seeds = random.permutation(self.size), random.integers(2**62, size=self.size)
            yield from map(Draw, map(int, order), map(int, seeds))


class DataModule(LightningDataModule):
    """With `max_steps`, a whole run is one Lightning epoch. Without, an epoch is one pass over the data."""

    EXAMPLE_OPTIONS: Sequence[str] = ()  # what `oneview predict` needs for the `examples`

    def __init__(self, config: DataConfig, seed: int) -> None:
        super().__init__()
        self.config, self.seed, self.steps_taken = config, seed, 0

    def state_dict(self) -> dict[str, Any]:
        """Lightning builds the loader before it restores its own count of steps."""
        return {"steps_taken": self.trainer.global_step if self.trainer else 0}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps_taken = state["steps_taken"]

    @cached_property
    def parts(self) -> Mapping[str, Sized]:
        """The "train", "test" and perhaps "val" datasets, with every file checked."""
        raise NotImplementedError

    def loader(self, part: str) -> DataLoader:
        raise NotImplementedError

    def prepare_data(self) -> None:
        """The first rank to arrive fills the caches, and the others then find them full."""
        (folder := cache_folder() / "locks").mkdir(parents=True, exist_ok=True)
        with FileLock(folder / digest(self.config.root)):
            _ = self.parts

    def check_ranks(self, ranks: int) -> None:
        """Lightning skips scoring on a rank with no samples, and the others would wait for it for ever."""
        for name, part in self.parts.items():
            if name != "train" and len(part) < ranks:
                raise InputError(f"The {name} part has {len(part)} samples for {ranks} devices. Lower trainer.devices.")

    @property
    def has_validation(self) -> bool:
        return "val" in self.parts

    def train_dataloader(self) -> DataLoader:
        return self.loader("train")

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        return self.loader("val") if self.has_validation else []

    def test_dataloader(self) -> DataLoader:
        return self.loader("test")

    def preview_batch(self) -> Any:
        """A few fixed samples, for pictures."""
        raise NotImplementedError

    def preview(self) -> Image.Image:
        """Those samples as the model gets them, with their labels drawn on."""
        raise InputError(f"{type(self).__name__} cannot draw its samples. Give it a `preview` method.")

    def examples(self) -> Iterable[Image.Image]:
        """Their input pictures alone, to try `oneview predict` on."""
        raise NotImplementedError

    def summary(self) -> Table:
        """Check the data, and count it."""
        return Table(["part", "samples"], [[name, str(len(part))] for name, part in self.parts.items()])

    def provenance(self, scores: dict[str, float]) -> Provenance:
        raise NotImplementedError

    def training_loader(self, dataset: Any, collate: Any) -> DataLoader:
        """Batches of `dataset`, which is indexed by `Draw`s."""
        if self.trainer is None:
            stream = TrainingStream(len(dataset), len(dataset), self.seed, 0, 1)
            return self._loader(dataset, stream, self.config.batch_size, collate)
        return self._loader(dataset, *self._stream(self.steps_taken * self.trainer.accumulate_grad_batches), collate)

    def _stream(self, first_batch: int) -> tuple[TrainingStream, int]:
        """This rank's draws, and how many make a batch."""
        assert self.trainer is not None
        size, steps, ranks = len(self.parts["train"]), self.trainer.max_steps, self.trainer.world_size
        batch_size = max(self.config.batch_size // (ranks * self.trainer.accumulate_grad_batches), 1)
        length = (steps * self.config.batch_size if steps > 0 else size) // ranks
        start = min(first_batch * batch_size, length) if steps > 0 else 0
        return TrainingStream(size, length, self.seed, self.trainer.global_rank, ranks, start), batch_size

    def batch_names(self, index: int) -> list[str]:
        """What is in one of this rank's training batches."""
        return [self.sample_name(draw.sample) for draw in islice(*self._stream(index))]

    def sample_name(self, number: int) -> str:
        return f"training sample {number}"

    def scoring_loader(self, dataset: Any, batch_size: int, collate: Any) -> DataLoader:
        """Each sample goes to exactly one rank. PyTorch's distributed sampler would repeat some to even them out."""
        rank, ranks = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        return self._loader(dataset, _Share(range(rank, len(dataset), ranks)), batch_size, collate)

    def _loader(self, dataset: Dataset, order: Any, batch_size: int, collate: Any) -> DataLoader:
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        return DataLoader(
            dataset,
            batch_size,
            sampler=order,
            num_workers=self.config.workers,
            collate_fn=collate,
            pin_memory=on_gpu,
            worker_init_fn=_outlast_stop_signals,
        )


def _outlast_stop_signals(_: int) -> None:
    """Terminals and schedulers signal all of a job's processes, and a dead worker would end the run before it saves."""
    for number in (signal.SIGINT, signal.SIGUSR1):
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":

        def obey_only_the_parent() -> None:
            while signal.sigwaitinfo({signal.SIGTERM}).si_pid != os.getppid():
                pass
            os._exit(0)

        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        threading.Thread(target=obey_only_the_parent, daemon=True).start()


def taking_turns(numbers: Iterable[int], classes: Iterable[str]) -> list[int]:
    """`PREVIEWS` of the numbers, from each class in turn."""
    by_class = defaultdict(list)
    for number, name in zip(numbers, classes, strict=True):
        by_class[name].append(number)
    return [number for turn in zip_longest(*by_class.values()) for number in turn if number is not None][:PREVIEWS]


def report_skipped(reasons: list[str], total: int, kind: str) -> None:
    """Name what is left out of a collection, or stop if it is more than a few."""
    summary = f"{len(reasons)} of {total} {kind}"
    if len(reasons) > _MOST_SKIPPED * total:
        raise InputError(f"{summary} cannot be used. Correct or remove them:{listing(reasons)}")
    if reasons:
        say(f"Leaving out {summary}:{listing(reasons)}")


def listing(messages: list[str]) -> str:
    """Indented lines to end a message with."""
    lines, most = list(dict.fromkeys(messages)), problems_shown.get()
    if len(lines) > most:
        lines[most:] = [f"and {len(lines) - most} more"]
    return "".join(f"\n  {line}" for line in lines)
