"""The DataModule for Unsup3D's photo collections."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from PIL import Image
from torch.utils.data import DataLoader

from oneview.datamodules.base import PREVIEWS, DataModule, Provenance
from oneview.datamodules.framing import FramedDataConfig, explain_missing
from oneview.datamodules.generated import dataset_folder, is_generated
from oneview.datamodules.photos.cache import cache_photos
from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.datamodules.photos.dataset import PhotoDataset, Photos
from oneview.datamodules.photos.layouts import Sources, list_folder, list_synface
from oneview.datamodules.problems import report_skipped, skipped_by_split
from oneview.datamodules.sampling import already_batched
from oneview.datamodules.splits import SPLITS, assign_splits, needed_sources
from oneview.datamodules.symmetric.generate import SubjectsConfig, generate_subjects
from oneview.media.drawing import as_picture, contact_sheet
from oneview.terminal import Table

_AUTHORS_FOLDERS = ("cat_combined", "syncar", "synface")  # as their archives unpack
_LONGEST_STEM = 50  # which keeps a name within a file system's limit in any script
_PREVIEW_SIDE = 128


@dataclass
class PhotosConfig(FramedDataConfig):
    root: Path = Path("data/photos")
    layout: Literal["celeba", "synface", "folder"] = "folder"  # how the files are arranged
    size: Literal[64, 128, 256] = 64  # the side in pixels of what the model sees
    flip: bool = True  # whether half of the training photos are mirrored
    perturb: bool = False  # paint a random patch on every image, in training and scoring
    generate: SubjectsConfig | None = None  # use generated objects, kept in a subfolder of the root


class PhotosDataModule(DataModule):
    EXAMPLE_OPTIONS = ("--whole",)  # they are cropped already

    config: PhotosConfig
    skipped: dict[str, int]  # images left out of each split

    def __init__(self, config: PhotosConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        config.check()
        self.root = dataset_folder(config.root, config.generate, instead="data.generate=null data.layout=folder")

    def list_photos(self) -> Sources:
        if self.config.generate:
            generate_subjects(self.root, self.config.generate)
        list_layout = list_synface if self.config.layout == "synface" else list_folder
        return list_layout(self.root, self.config.split, self.config.split_version)

    @property
    def is_published(self) -> bool:
        """Whether the splits are a paper's, which stay as they are even if they overlap."""
        return self.root.name in _AUTHORS_FOLDERS

    @cached_property
    def parts(self) -> dict[str, PhotoDataset]:
        config = self.config
        cached = {}
        for source, photos in needed_sources(self.list_photos(), self.scoring_only).items():
            kind = f"{source} images" if source in SPLITS else "images"
            cached[source] = cache_photos(photos, config.crop, config.size, f"Cropping {kind}")
            report_skipped(cached[source].skipped, len(photos), kind)
        config.record_source_sizes({tuple(size) for photos in cached.values() for size in photos.source_sizes})

        inventories = {source: photos.inventory() for source, photos in cached.items()}
        selections = assign_splits(inventories, "images", as_given=self.is_published or config.split_version == 1)
        self.skipped = skipped_by_split(selections, {source: photos.skipped for source, photos in cached.items()})
        return {
            split: PhotoDataset(cached[source], rows, config.flip, config.perturb)
            for split, (source, rows) in selections.items()
        }

    def loader(self, split: str) -> DataLoader:
        if split == "train":
            return self.training_loader(self.parts[split], already_batched)
        return self.scoring_loader(self.parts[split], self.config.device_batch_size or 64, already_batched)

    def sample_name(self, split: str, number: int) -> str:
        return self.parts[split].names[number]

    def explain_missing(self, split: str) -> str:
        return explain_missing(self.root, split, "images", self.parts)

    def preview_batch(self) -> Photos:
        dataset = self.preview_dataset()
        return dataset.__getitems__(range(min(PREVIEWS, len(dataset))))

    def preview(self) -> Image.Image:
        batch = self.preview_batch()
        rows = [(batch.image + 1) / 2]
        if batch.depth is not None:
            rows.append((FARTHEST - batch.depth[:, None]) / (FARTHEST - NEAREST))
        panels = [[as_picture(panel, _PREVIEW_SIDE) for panel in row] for row in rows]
        return contact_sheet(["crop"] * len(batch.image), panels)

    def examples(self) -> list[Image.Image]:
        return [as_picture((image + 1) / 2) for image in self.preview_batch().image]

    def input_pictures(self, split: str) -> Iterator[tuple[str, Image.Image]]:
        dataset = self.dataset(split)
        for number, name in enumerate(dataset.names):
            (image,) = dataset.__getitems__([number]).image
            yield f"{number:06}_{Path(name).stem[-_LONGEST_STEM:]}", as_picture((image + 1) / 2)

    def summary(self) -> Table:
        rows = [
            [split, str(len(dataset)), ", ".join(dataset.cached.shapes), str(self.skipped[split])]
            for split, dataset in self.parts.items()
        ]
        return Table(["part", "images", "each has", "left out"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        kind = "generated" if is_generated(self.root) else "test"
        facts = {f"skipped_{split}": float(count) for split, count in self.skipped.items() if split != "val"}
        return Provenance(f"{scores['images']:.0f} {kind} images of {self.root}", facts)
