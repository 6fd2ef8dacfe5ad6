"""The transfer model: Mask R-CNN, voxels, cubify and refinement on a frozen backbone, with `RegionContext` added."""

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.dataset import Scene
from oneview.errors import InputError
from oneview.lightning_modules.meshrcnn.backbones import ALL_FROZEN
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.scenes.detector import BOX_POOL, MASK_POOL, Detector, Features, Regions
from oneview.lightning_modules.meshrcnn.scenes.model import HeadInputs, RegionCounts, SceneModel
from oneview.lightning_modules.meshrcnn.transfer.context import RegionContext, region_geometry
from oneview.lightning_modules.meshrcnn.transfer.detector import FrozenDetector

_MOST_JITTER = 0.05  # the standard deviation of a box's edge, as a share of its side. Detections err by about half


class TransferModel(SceneModel):
    def __init__(self, config: MeshRCNNConfig, data: MeshDataConfig) -> None:
        if (config.detector.frozen_stages, config.detector.finest_level) != (ALL_FROZEN, 4):
            raise InputError(
                "The transfer model reads one map of a frozen backbone, so it needs model.detector.frozen_stages=5 "
                "and finest_level=4. To train the backbone, start from meshrcnn_pix3d with preset=cpu."
            )
        super().__init__(config, data)
        self.variant = f"the transfer model (model.transfer.enabled) on a frozen {config.detector.backbone}"
        self.context = RegionContext(config.detector.channels, config.transfer.blocks)

    def build_detector(self) -> Detector:
        return FrozenDetector(self.config.detector, self.config.mask, len(self.data.classes))

    def foreground(self, features: Features, batch: list[Scene]) -> tuple[dict[str, Tensor], Regions, Tensor | None]:
        """Give the heads each true box once, shaken, in place of the proposals, which would repeat a few objects."""
        losses, _, _ = self.detector.box_losses(features, batch)
        boxes = torch.cat([scene.boxes for scene in batch])
        counts = [len(scene.boxes) for scene in batch]
        objects = torch.cat([torch.arange(count, device=boxes.device) for count in counts])
        images = torch.cat([objects.new_full((count,), image) for image, count in enumerate(counts)])
        sides = (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
        spread = _MOST_JITTER * torch.rand_like(sides[:, :1])
        shaken = boxes + sides * spread * torch.randn_like(boxes).clamp(-3, 3)
        regions = Regions(shaken, images, torch.cat([scene.labels for scene in batch]), objects)
        in_turn = objects.argsort(stable=True)  # so that any prefix is spread over the images
        most = self.region_counts(len(boxes), len(batch)).voxels
        return losses, regions.select(in_turn[:most]), None

    def head_inputs(
        self, features: Features, regions: Regions, intrinsics: Tensor, counts: RegionCounts, box_maps: Tensor | None
    ) -> HeadInputs:
        size = self.config.voxel.size // 2
        pooled = self.detector.pool(features, regions, size)
        maps = self.context(pooled, region_geometry(regions.boxes, intrinsics, size))
        return HeadInputs(
            depth=F.interpolate(maps, BOX_POOL, mode="bilinear"),
            mask=F.interpolate(maps[: counts.masks], MASK_POOL, mode="bilinear"),
            voxel=None if self.voxel_head is None else maps,
            mesh=maps[: counts.meshes],
        )
