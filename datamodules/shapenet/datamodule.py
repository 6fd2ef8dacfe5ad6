"""The ShapeNet DataModule."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader, default_collate
from torchvision.transforms.functional import to_pil_image

from oneview.datamodules.base import DataModule, Provenance, previews_by_class
from oneview.datamodules.generated import dataset_folder, is_generated
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.shapenet.camera import r2n2_intrinsics
from oneview.datamodules.shapenet.dataset import ViewDataset, Views
from oneview.datamodules.shapenet.generate import generate_renderings
from oneview.datamodules.shapenet.layout import read_split
from oneview.datamodules.solids import solid_surface
from oneview.media.drawing import BLUE, ORANGE, PANEL_SIDE, contact_sheet, draw_mesh
from oneview.meshes import Mesh
from oneview.terminal import Table

PAPER_TEST_SIZE = 210_051


class Previews(NamedTuple):
    views: Views
    meshes: list[Mesh]  # the true ones, in the camera frame


class ShapeNetDataModule(DataModule):
    """The splits are those of the split file, as published."""

    config: MeshDataConfig

    def __init__(self, config: MeshDataConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        self.root = dataset_folder(config.root, config.generate, instead="data.generate=null")
        if config.generate:
            generate_renderings(self.root, config.generate)
        self.views = read_split(self.root, config.classes)
        config.classes = config.classes or sorted({model.synset for views in self.views.values() for model in views})

    @cached_property
    def parts(self) -> dict[str, ViewDataset]:
        splits = ["test"] if self.scoring_only else self.views
        return {split: ViewDataset(self.views[split], self.config) for split in splits}

    def loader(self, split: str) -> DataLoader:
        if split == "train":
            return self.training_loader(self.parts[split], default_collate)
        return self.scoring_loader(self.parts[split], self.config.device_batch_size or 16, default_collate)

    def sample_name(self, split: str, number: int) -> str:
        dataset = self.parts[split]
        return f"view {dataset.view_of[number]} of {dataset.models[dataset.model_of[number]].image_folder}"

    def preview_batch(self) -> Previews:
        dataset = self.preview_dataset()
        first_views = np.unique(dataset.model_of, return_index=True)[1].tolist()
        numbers = previews_by_class(first_views, [model.synset for model in dataset.models])
        return Previews(default_collate([dataset[n] for n in numbers]), [dataset.true_mesh(n) for n in numbers])

    def preview(self) -> Image.Image:
        views, meshes = self.preview_batch()
        intrinsics = r2n2_intrinsics(PANEL_SIDE)
        rows = []
        for row, mesh in enumerate(meshes):
            photo = to_pil_image(views.image[row]).resize((PANEL_SIDE, PANEL_SIDE))
            solid = solid_surface(views.solid[row], views.camera_to_solid[row])
            with_mesh = draw_mesh(photo, mesh, intrinsics, BLUE, 0.7)
            with_solid = draw_mesh(photo, solid, intrinsics, ORANGE, 0.7)
            rows.append([photo, with_mesh, with_solid])
        return contact_sheet(["image", "mesh", "solid voxels"], rows)

    def examples(self) -> list[Image.Image]:
        return [to_pil_image(image) for image in self.preview_batch().views.image]

    def input_pictures(self, split: str) -> Iterator[tuple[str, Image.Image]]:
        dataset = self.dataset(split)
        for number in range(len(dataset)):
            yield f"{number:06}", to_pil_image(dataset[number].image)

    def summary(self) -> Table:
        rows = [[split, str(len(dataset.models)), str(len(dataset))] for split, dataset in self.parts.items()]
        return Table(["part", "models", "images"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        if scores["images"] == PAPER_TEST_SIZE == len(self.parts["test"]):
            return Provenance("ShapeNet, the paper's split", {"paper_split": 1})
        kind = (
            "generated renderings, of new draws of the training designs"
            if is_generated(self.root)
            else f"test images of {self.root}"
        )
        description = f"{scores['images']:.0f} {kind}: not the paper's split, so not comparable with it"
        return Provenance(description, {"paper_split": 0})
