"""The ShapeNet DataModule."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch.utils.data import DataLoader, default_collate
from torchvision.transforms.functional import to_pil_image

from oneview.datamodules.base import DataModule, Provenance, listing, taking_turns
from oneview.datamodules.generated import is_generated, settings_folder
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.parallel import parallel_map
from oneview.datamodules.shapenet.camera import r2n2_intrinsics
from oneview.datamodules.shapenet.dataset import ViewDataset, Views
from oneview.datamodules.shapenet.generate import generate_renderings
from oneview.datamodules.shapenet.layout import read_split
from oneview.datamodules.shapenet.prepare import cache_file, prepare
from oneview.datamodules.solids import solid_surface
from oneview.errors import InputError
from oneview.media.drawing import BLUE, ORANGE, PANEL_SIDE, contact_sheet, draw_mesh
from oneview.meshes import Mesh
from oneview.terminal import Table

PAPER_TEST_SIZE = 210_051


class Previews(NamedTuple):
    views: Views
    meshes: list[Mesh]  # the true ones, in the camera frame


class ShapeNetDataModule(DataModule):
    config: MeshDataConfig

    def __init__(self, config: MeshDataConfig, seed: int = 0) -> None:
        super().__init__(config, seed)
        self.root = settings_folder(config.root, config.generate)
        if config.generate:
            generate_renderings(self.root, config.generate)
        self.split = read_split(self.root, config.classes)
        config.classes = config.classes or sorted({model.synset for part in self.split.values() for model in part})

    @cached_property
    def parts(self) -> dict[str, ViewDataset]:
        files, config = {model: cache_file(model) for part in self.split.values() for model in part}, self.config
        waiting = [model for model, file in files.items() if not file.exists()]
        if problems := [line for own in parallel_map(prepare, waiting, "Preparing models") for line in own]:
            raise InputError(f"Replace these files, or remove their models from the split file:{listing(problems)}")
        return {
            name: ViewDataset(views, files, config.classes, config.short_side, config.flip)
            for name, views in self.split.items()
        }

    def loader(self, part: str) -> DataLoader:
        if part == "train":
            return self.training_loader(self.parts[part], default_collate)
        return self.scoring_loader(self.parts[part], self.config.device_batch_size or 16, default_collate)

    def sample_name(self, number: int) -> str:
        part = self.parts["train"]
        return f"view {part.view_of[number]} of {part.models[part.model_of[number]].image_folder}"

    def preview_batch(self) -> Previews:
        dataset = self.parts["val" if self.has_validation else "test"]
        firsts = np.unique(dataset.model_of, return_index=True)[1].tolist()
        numbers = taking_turns(firsts, [model.synset for model in dataset.models])
        return Previews(default_collate([dataset[n] for n in numbers]), [dataset.true_mesh(n) for n in numbers])

    def preview(self) -> Image.Image:
        (views, meshes), intrinsics, rows = self.preview_batch(), r2n2_intrinsics(PANEL_SIDE), []
        for image, mesh, *solid in zip(views.image, meshes, views.solid, views.camera_to_solid, strict=True):
            photo, shown = (
                to_pil_image(image).resize((PANEL_SIDE,) * 2),
                ((mesh, BLUE), (solid_surface(*solid), ORANGE)),
            )
            rows.append([photo, *(draw_mesh(photo, own, intrinsics, color, 0.7) for own, color in shown)])
        return contact_sheet(["image", "mesh", "solid voxels"], rows)

    def examples(self) -> list[Image.Image]:
        return [to_pil_image(image) for image in self.preview_batch().views.image]

    def summary(self) -> Table:
        rows = [[name, str(len(part.models)), str(len(part))] for name, part in self.parts.items()]
        return Table(["part", "models", "images"], rows)

    def provenance(self, scores: dict[str, float]) -> Provenance:
        if scores["images"] == PAPER_TEST_SIZE == len(self.parts["test"]):
            return Provenance("ShapeNet, the paper's split", {"paper_split": 1})
        kind = "generated renderings of unseen shapes" if is_generated(self.root) else f"test images of {self.root}"
        description = f"{scores['images']:.0f} {kind}: not the paper's split, so not comparable with it"
        return Provenance(description, {"paper_split": 0})
