"""What every DataModule shares: a global batch, a reproducible order of samples, and unpadded evaluation."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal

from filelock import FileLock, Timeout
from lightning import LightningDataModule
from omegaconf import MISSING
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from oneview.datamodules.inventory import Inventory
from oneview.datamodules.parallel import WORKER_CONTEXT, outlast_stop_signals
from oneview.datamodules.sampling import Draw, Grouping, RankSampler, ShuffledPasses
from oneview.errors import InputError
from oneview.files import cache_folder, digest
from oneview.limits import AtLeast
from oneview.media.drawing import write_png
from oneview.terminal import Table

__all__ = ["PREVIEWS", "DataConfig", "DataModule", "Draw", "Provenance", "previews_by_class"]

PREVIEWS = 8


@dataclass
class DataConfig:
    root: Path = MISSING  # the dataset's folder
    # Samples in one optimiser step, over all devices and accumulated batches.
    batch_size: Annotated[int, AtLeast(1)] = 16
    # The most that a device takes at once. Gradients are accumulated to make up the rest.
    device_batch_size: Annotated[int | None, AtLeast(1)] = None
    workers: Annotated[int, AtLeast(0)] = 4  # loader processes for each device
    # Which rules divide the data. Leave it at 2: runs of oneview 0.1.0 open with 1, so that they keep their split.
    split_version: Literal[1, 2] = 2

    def check_reopened(self, stored: dict[str, Any]) -> None:
        """Refuse overrides of a run's `stored` data settings that would make its weights mean something else."""

    def accumulated_batches(self, ranks: int, at_least: int) -> int:
        """Return how many batches on each rank make one optimiser step."""
        if self.batch_size % (ranks * at_least):
            raise InputError(
                f"data.batch_size={self.batch_size} is the global batch, so it must be a multiple of "
                f"{ranks} devices x trainer.accumulate_grad_batches={at_least}. Change one of them, or trainer.devices."
            )
        per_rank = self.batch_size // ranks
        fewest = max(at_least, math.ceil(per_rank / (self.device_batch_size or per_rank)))
        return next(batches for batches in range(fewest, per_rank + 1) if per_rank % batches == 0)


@dataclass
class Provenance:
    """What a set of scores was measured on."""

    description: str
    facts: dict[str, float] = field(default_factory=dict)  # stored beside the scores


class DataModule(LightningDataModule):
    """A subclass gives `parts`, `loader`, `preview_batch` and `provenance`. The rest is optional."""

    EXAMPLE_OPTIONS: Sequence[str] = ()  # what `oneview predict` needs for the `examples`

    def __init__(self, config: DataConfig, seed: int = 0) -> None:
        super().__init__()
        self.config = config
        self.seed = seed
        self.scoring_only = False  # set by `oneview eval`, so that `parts` may leave out all but the test split
        self.single_epoch = False  # set by `oneview train`, whose whole run is one epoch so that it continues exactly
        self.steps_taken = 0  # of that epoch, before the run was stopped

    @cached_property
    def parts(self) -> Mapping[str, Any]:
        """The datasets of "train", "val" and "test", with every file checked. A split with no samples is left out."""
        raise NotImplementedError

    def loader(self, split: str) -> DataLoader:
        """Return `training_loader` or `scoring_loader` of a split's dataset."""
        raise NotImplementedError

    def preview_batch(self) -> Any:
        """Return a few fixed samples, for pictures."""
        raise NotImplementedError

    def provenance(self, scores: dict[str, float]) -> Provenance:
        raise NotImplementedError

    def inventory(self, split: str) -> Inventory | None:
        """Identify a split's samples, so that a run can record them. By default it is the dataset's `inventory`."""
        return getattr(self.dataset(split), "inventory", None)

    def sample_name(self, split: str, number: int) -> str:
        return f"{split} sample {number}"

    def preview(self) -> Image.Image:
        """Draw the preview batch as the model gets it, with its labels."""
        raise InputError(f"{type(self).__name__} cannot draw its samples. Give it a `preview` method.")

    def examples(self) -> Iterable[Image.Image]:
        """Return the preview batch's input pictures, to try `oneview predict` on."""
        return []

    def input_files(self, split: str, folder: Path) -> list[Path]:
        """Return a split's input pictures, for `oneview predict --split`. Those that are no files go into `folder`."""
        for name, picture in self.input_pictures(split):
            folder.mkdir(parents=True, exist_ok=True)
            write_png(folder / f"{name}.png", picture)
        return [folder]

    def input_pictures(self, split: str) -> Iterable[tuple[str, Image.Image]]:
        """Yield a split's inputs as the model gets them, each with a name that starts with its number."""
        raise InputError(f"{type(self).__name__} cannot list its inputs. Give it an `input_pictures` method.")

    def summary(self) -> Table:
        """Check the data, and count it."""
        return Table(["part", "samples"], [[split, str(len(dataset))] for split, dataset in self.parts.items()])

    def explain_missing(self, split: str) -> str:
        """Say why a split has no samples, and what to do about it."""
        return f"{self.config.root} has no {split} samples. Add some."

    def dataset(self, split: str) -> Any:
        if split not in self.parts:
            raise InputError(self.explain_missing(split))
        return self.parts[split]

    def preview_dataset(self) -> Any:
        """Return the dataset that pictures are drawn from, which is a held-out one if there is any."""
        return self.dataset(next((split for split in ("val", "test", "train") if split in self.parts), "test"))

    @property
    def has_validation(self) -> bool:
        return "val" in self.parts

    def prepare_data(self) -> None:
        """Fill the caches. The first rank to arrive does that, and the others then read them all at once."""
        locks = cache_folder() / "locks"
        locks.mkdir(parents=True, exist_ok=True)
        lock = FileLock(locks / digest(self.config.root))
        try:
            with lock.acquire(blocking=False):
                _ = self.parts
        except Timeout:
            with lock:
                pass  # the first has finished
            _ = self.parts

    def train_dataloader(self) -> DataLoader:
        self.dataset("train")
        return self.loader("train")

    def val_dataloader(self) -> DataLoader | list[DataLoader]:
        return self.loader("val") if self.has_validation else []

    def test_dataloader(self) -> DataLoader:
        self.dataset("test")
        return self.loader("test")

    def predict_dataloader(self) -> DataLoader:
        return self.test_dataloader()

    def training_loader(self, dataset: Any, collate: Any) -> DataLoader:
        """Return this rank's batches of `dataset`, which is indexed by `Draw`s."""
        sampler = self._training_sampler(len(dataset))
        return self._loader(self._passes(dataset), sampler, self._device_batch_size(), collate)

    def scoring_loader(self, dataset: Any, batch_size: int, collate: Any) -> DataLoader:
        """Give each sample to exactly one rank. PyTorch's distributed sampler would repeat some to even them out."""
        rank, ranks = self._rank_and_count()
        return self._loader(dataset, RankSampler(range(rank, len(dataset), ranks)), batch_size, collate)

    def batch_names(self, epoch: int, batch_index: int) -> list[str]:
        """Name the samples in one of this rank's training batches."""
        passes = self._passes(self.dataset("train"))
        batch_size = self._device_batch_size()
        positions = self._training_sampler(len(passes)).positions[batch_index * batch_size :][:batch_size]
        return [self.sample_name("train", passes.draw(epoch * len(passes) + at).sample) for at in positions]

    def _passes(self, dataset: Any) -> ShuffledPasses:
        """Group a step's photos by the dataset's `aspect_ratios`, if it has any, as a batch is padded to one size."""
        ratios = getattr(dataset, "aspect_ratios", None)
        if ratios is None or not self.single_epoch or self._device_batch_size() == self.config.batch_size:
            return ShuffledPasses(dataset, self.seed)
        return ShuffledPasses(dataset, self.seed, Grouping(ratios, self.config.batch_size, self._rank_and_count()[1]))

    def _rank_and_count(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _device_batch_size(self) -> int:
        batches_in_step = self.trainer.world_size * self.trainer.accumulate_grad_batches if self.trainer else 1
        return max(self.config.batch_size // batches_in_step, 1)

    def _training_sampler(self, size: int) -> RankSampler:
        rank, ranks = self._rank_and_count()
        if self.trainer and self.single_epoch:
            positions = range(rank, self.trainer.max_steps * self.config.batch_size, ranks)
            return RankSampler(positions, skipped=self.steps_taken * self.config.batch_size // ranks)
        # An epoch takes a few samples from the next pass if it must: every rank needs as many as the others, and
        # batch norm cannot train on a last batch of one.
        length = math.ceil(size / ranks)
        if length % self._device_batch_size() == 1:
            length += 1
        return RankSampler(range(rank, length * ranks, ranks), epoch_size=size)

    def _loader(self, dataset: Dataset, sampler: RankSampler, batch_size: int, collate: Any) -> DataLoader:
        on_gpu = self.trainer is not None and self.trainer.strategy.root_device.type == "cuda"
        return DataLoader(
            dataset,
            batch_size=batch_size,
            sampler=sampler,
            num_workers=self.config.workers,
            collate_fn=collate,
            pin_memory=on_gpu,
            worker_init_fn=outlast_stop_signals,
            multiprocessing_context=WORKER_CONTEXT if self.config.workers else None,
        )


def previews_by_class(numbers: Iterable[int], classes: Iterable[str]) -> list[int]:
    """Pick `PREVIEWS` of the samples' numbers, from each class in turn."""
    by_class = defaultdict(list)
    for number, name in zip(numbers, classes, strict=True):
        by_class[name].append(number)
    in_turn = [number for turn in zip_longest(*by_class.values()) for number in turn if number is not None]
    return in_turn[:PREVIEWS]
