"""The DataModule for Unsup3D's photo collections."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from PIL import Image
from torch.utils.data import DataLoader

from oneview.datamodules.base import PREVIEWS, DataConfig, DataModule, Provenance, already_batched, report_skipped
from oneview.datamodules.generated import is_generated, settings_folder
from oneview.datamodules.photos.cache import cache_photos
from oneview.datamodules.photos.camera import FARTHEST, NEAREST
from oneview.datamodules.photos.dataset import PhotoDataset, Photos
from oneview.datamodules.photos.layouts import ALIGNED_CROP, list_celeba, list_folder, list_synface
from oneview.datamodules.symmetric.generate import MasksConfig, generate_masks
from oneview.errors import InputError
from oneview.files import read_json
from oneview.media.cropping import check_crop
from oneview.media.drawing import as_picture, contact_sheet
from oneview.terminal import Table

_LAYOUTS = {"celeba": list_celeba, "synface": list_synface, "folder": list_folder}


@dataclass
class PhotosConfig(DataConfig):
    root: Path = Path("data/photos")
    layout: Literal["celeba", "synface", "folder"] = "folder"
    size: Literal[64, 128, 256] = 64
    # A centred square's side, or [top, left, height, width], in the files' pixels. Null is the largest centred square.
    crop: Any = None
    flip: bool = True
    perturb: bool = False  # paint a random patch on every image, in training and scoring
    generate: MasksConfig | None = None  # use generated objects, kept in a subfolder of the root


class PhotosDataModule(DataModule):
    EXAMPLE_OPTIONS = ("--whole",)  # they are cropped already

    config: PhotosConfig

    def __init__(self, config: PhotosConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        check_crop(config.crop, "data.crop")
        self.root = settings_folder(config.root, config.generate)

    @cached_property
    def parts(self) -> dict[str, PhotoDataset]:
        config, parts = self.config, {}
        if config.generate:
            generate_masks(self.root, config.generate)
        for name, items in _LAYOUTS[config.layout](self.root, config.crop).items():
            if not items:
                if name == "val":
                    continue
                raise InputError(f"{self.root} has no {name} images. Add some.")
            if items[0].crop is ALIGNED_CROP:
                config.crop = list(ALIGNED_CROP)  # so that the run's settings, and then `predict`, have it
            cached = cache_photos(items, config.size, f"Cropping {name} images")
            report_skipped(cached.skipped, len(items), f"{name} images")
            parts[name] = PhotoDataset(cached, config.flip, config.perturb)
        return parts

    def loader(self, part: str) -> DataLoader:
        if part == "train":
            return self.training_loader(self.parts[part], already_batched)
        return self.scoring_loader(self.parts[part], self.config.device_batch_size or 64, already_batched)

    def sample_name(self, number: int) -> str:
        return read_json(self.parts["train"].cached.folder / "names.json")[number]

    def preview_batch(self) -> Photos:
        dataset = self.parts["val" if self.has_validation else "test"]
        return dataset.__getitems__(range(min(PREVIEWS, len(dataset))))

    def preview(self) -> Image.Image:
        batch = self.preview_batch()
        rows = [
            (batch.image + 1) / 2,
            *([] if batch.depth is None else [(FARTHEST - batch.depth[:, None]) / (FARTHEST - NEAREST)]),
        ]
        return contact_sheet(["crop"] * len(batch.image), [[as_picture(panel, 128) for panel in row] for row in rows])

    def examples(self) -> list[Image.Image]:
        return [as_picture((image + 1) / 2) for image in self.preview_batch().image]

    def summary(self) -> Table:
        rows = [
            [name, str(len(part)), ", ".join(part.cached.shapes), str(len(part.cached.skipped))]
            for name, part in self.parts.items()
        ]
        return Table(["part", "images", "each has", "left out"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        kind = "generated" if is_generated(self.root) else "held-out"
        description = f"{scores['images']:.0f} {kind} images of {self.root}"
        return Provenance(description, {f"skipped_{n}": len(self.parts[n].cached.skipped) for n in ("train", "test")})
