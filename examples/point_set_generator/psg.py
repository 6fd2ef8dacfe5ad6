"""A point set generator (Fan, Su and Guibas, CVPR 2017), one of Mesh R-CNN's baselines, as a model of your own.

An image encoder and two dense layers give a fixed number of points, and the chamfer distance is the only loss. This is
their plain fully connected generator, on a ResNet. It takes oneview's ShapeNet DataModule and shape scores as they are.
"""

from dataclasses import dataclass, field

import torch
import trimesh
from PIL import ImageOps
from torch import Tensor, nn
from torchvision.transforms.functional import pil_to_tensor

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.shapenet.datamodule import ShapeNetDataModule
from oneview.datamodules.shapenet.dataset import Views
from oneview.kernels import chamfer_distance
from oneview.lightning_modules.base import PaperModule
from oneview.lightning_modules.meshrcnn.backbones import build_backbone
from oneview.lightning_modules.meshrcnn.shape_scores import POINTS, compare_surfaces
from oneview.lightning_modules.metrics import RowMetric
from oneview.lightning_modules.optimizer import OptimizerConfig
from oneview.lightning_modules.paper import Paper
from oneview.lightning_modules.writer import ResultWriter
from oneview.media.images import ImageSource, read_image
from oneview.media.inputs import Input
from oneview.meshes import Surface

SCORES = ["chamfer", "f1_0.1", "f1_0.3", "f1_0.5"]
TYPICAL_CENTRE = (0, 0, 1.4)  # of R2N2's objects, in the camera frame


@dataclass
class PSGConfig:
    backbone: str = "resnet18"
    pretrained: bool = True
    points: int = 1024
    hidden: int = 512
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)


class PointScores(RowMetric):
    def __init__(self) -> None:
        super().__init__(samples=["number", *SCORES])

    def update(self, points: Tensor, views: Views) -> None:
        valid = torch.ones_like(views.side, dtype=torch.bool)
        truth = Surface(views.points[:, :POINTS], views.normals[:, :POINTS], valid)
        scores = compare_surfaces(Surface(points, torch.zeros_like(points), valid), truth, views.side)
        self.add_rows("samples", torch.stack([views.number, *(scores[name] for name in SCORES)], 1))

    def compute(self) -> dict[str, Tensor]:
        samples = self.columns("samples")
        return {name: samples[name].mean() for name in SCORES} | {"images": torch.tensor(float(len(samples["number"])))}


class PSG(PaperModule):
    main_score = "f1_0.3"

    def __init__(self, config: PSGConfig, data: MeshDataConfig) -> None:
        super().__init__(config, data)
        self.backbone = build_backbone(config.backbone, frozen_stages=0, frozen_norm=False)
        self.head = nn.Sequential(
            nn.AdaptiveAvgPool2d(2),
            nn.Flatten(),
            nn.Linear(4 * self.backbone.channels[-1], config.hidden),
            nn.ReLU(),
            nn.Linear(config.hidden, 3 * config.points),
        )
        self.scores = PointScores()

    def load_initial_weights(self) -> None:
        if self.config.pretrained:
            self.backbone.load_pretrained(otherwise="model.pretrained=false")

    def forward(self, image: Tensor) -> Tensor:
        """Images (B, 3, S, S) from 0 to 255 -> points (B, N, 3) in the camera frame."""
        features = self.backbone(self.backbone.normalize(image / 255))[-1]
        offsets = self.head(features).float().unflatten(1, (-1, 3))
        return 0.3 * offsets + offsets.new_tensor(TYPICAL_CENTRE)

    def training_step(self, batch: Views, batch_index: int) -> Tensor:
        chamfer, _ = chamfer_distance(self(batch.image), batch.points[:, : self.config.points])
        return self.log_losses({"chamfer": chamfer}, len(batch.image))

    def validation_step(self, batch: Views, batch_index: int) -> None:
        self.scores.update(self(batch.image), batch)

    def predict(self, image: ImageSource) -> Tensor:
        square = ImageOps.pad(read_image(image, clear_to_black=True), (self.data.short_side,) * 2)
        return self(pil_to_tensor(square)[None].to(self.device))[0]

    def headline_scores(self) -> list[str]:
        return SCORES


class PointWriter(ResultWriter):
    def write(self, source: Input, animate: bool) -> None:
        points = self.module.predict(source.path).cpu() * torch.tensor([1, -1, -1])  # viewers have y up
        (self.out / source.name).mkdir(parents=True)
        trimesh.PointCloud(points.numpy()).export(self.out / source.name / "points.ply")


PAPER = Paper(PSGConfig, PSG, MeshDataConfig, ShapeNetDataModule, PointWriter)
