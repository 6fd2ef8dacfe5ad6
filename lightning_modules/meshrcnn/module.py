"""The Mesh R-CNN LightningModule."""

import math

import torch
from lightning.fabric.utilities import move_data_to_device
from torch import Tensor
from torch.nn import functional as F

from oneview.datamodules.pix3d.datamodule import Pix3DConfig
from oneview.datamodules.pix3d.dataset import Scene
from oneview.errors import InputError
from oneview.lightning_modules.base import Media, PaperModule
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.detector import BOX_POOL, MASK_POOL, Detector, Features, Regions
from oneview.lightning_modules.meshrcnn.frustum import Frustums, decode_extent
from oneview.lightning_modules.meshrcnn.heads import DepthHead, MeshHead, VoxelHead
from oneview.lightning_modules.meshrcnn.losses import mesh_losses
from oneview.lightning_modules.meshrcnn.pictures import draw_scenes
from oneview.lightning_modules.meshrcnn.pretrained import load_pretrained
from oneview.lightning_modules.meshrcnn.scores import Detections, Pix3DScores, match_objects, score_tables
from oneview.lightning_modules.meshrcnn.targets import Targets
from oneview.meshes import Mesh, Meshes, cubify
from oneview.terminal import Table


class MeshRCNN(PaperModule):
    config: MeshRCNNConfig
    main_score = "ap_mesh"

    def __init__(self, config: MeshRCNNConfig, data: Pix3DConfig) -> None:
        super().__init__()
        if config.voxel.size % 2:
            raise InputError(f"model.voxel.size must be even, got {config.voxel.size}")
        self.config, self.classes = config, data.classes
        channels = config.detector.channels
        self.detector = Detector(config.detector, config.mask, len(self.classes))
        self.depth_head = DepthHead(channels * BOX_POOL**2, config.detector.hidden, len(self.classes))
        self.voxel_head = VoxelHead(channels, config.voxel)
        self.mesh_head = MeshHead(channels, config.mesh)
        self.scores = Pix3DScores(self.classes)
        self.to(memory_format=torch.channels_last)

    def load_initial_weights(self) -> None:
        load_pretrained(self.detector, self.config.detector)

    def training_step(self, batch: list[Scene], _: int) -> Tensor:
        return self.log_losses(self.losses(batch), len(batch))

    def losses(self, scenes: list[Scene]) -> dict[str, Tensor]:
        """The paper's objective, as weighted terms."""
        features = self.detector([scene.image for scene in scenes])
        terms, regions, pooled = self.detector.box_losses(features, scenes)
        if len(regions.boxes) == 0:  # DDP still waits for a gradient for every parameter
            return terms | {"mask": 0 * torch.stack([weight.sum() for weight in self.parameters()]).sum()}
        config, targets = self.config, Targets(scenes, regions)
        for_mask, for_voxels, for_mesh = (
            len(regions.boxes) if head.regions_per_image is None else math.ceil(head.regions_per_image * len(scenes))
            for head in (config.mask, config.voxel, config.mesh)
        )
        terms["depth"] = F.smooth_l1_loss(self.depth_head(pooled, regions.labels), targets.log_extents)

        maps = self.detector.pool(features, regions.select(slice(max(for_mask, for_mesh))), MASK_POOL)
        mask_logits = self.detector.mask_logits(maps[:for_mask], regions.labels[:for_mask])
        true_masks = targets.masks(for_mask) > config.mask.target_threshold
        terms["mask"] = F.binary_cross_entropy_with_logits(mask_logits, true_masks.float())

        voxel_logits = self._voxel_logits(features, regions.select(slice(max(for_voxels, for_mesh))))
        true_voxels = targets.voxels(for_voxels, config.voxel.size)
        terms["voxel"] = F.binary_cross_entropy_with_logits(voxel_logits[:for_voxels], true_voxels.float())

        if stages := self.mesh_head(maps[:for_mesh], self._cubify(voxel_logits[:for_mesh])):
            terms |= mesh_losses(stages, targets.surfaces(for_mesh, config.mesh.points), config.mesh.farthest_target)
        return {name: term * getattr(config.loss, name, 1) for name, term in terms.items()}

    def forward(self, scene: Scene) -> Detections:
        """The detections that overlap a true object, each placed at that object's depth as the protocol asks."""
        features = self.detector([scene.image])
        boxes, scores, labels = self.detector.detect(features)[0]
        objects = match_objects(boxes, labels, scene)
        regions, scores = (
            Regions(boxes, torch.zeros_like(labels), labels, objects).select(objects >= 0),
            scores[objects >= 0],
        )
        boxes, _, labels, objects = regions
        if len(boxes) == 0:
            return Detections(boxes, scores, labels, objects, boxes.new_zeros(0, 2 * MASK_POOL, 2 * MASK_POOL), [], [])

        maps = self.detector.pool(features, regions, MASK_POOL)
        masks = self.detector.mask_logits(maps, labels).sigmoid()
        cubified = self._cubify(self._voxel_logits(features, regions))
        refined = [cubified, *self.mesh_head(maps, cubified)][-1]
        log_extents = self.depth_head(self.detector.pool(features, regions, BOX_POOL), labels)
        centres = torch.stack([body.depth_range.mean() for body in scene.bodies])[objects]
        depth_ranges = decode_extent(log_extents, boxes, scene.intrinsics[1, 1], centres)
        frustums = Frustums.around(boxes, depth_ranges, scene.intrinsics)
        return Detections(boxes, scores, labels, objects, masks, _place(cubified, frustums), _place(refined, frustums))

    def _voxel_logits(self, features: Features, regions: Regions) -> Tensor:
        return self.voxel_head(self.detector.pool(features, regions, self.config.voxel.size // 2))

    def _cubify(self, logits: Tensor) -> Meshes:
        return cubify(logits.detach().sigmoid() >= self.config.voxel.threshold)

    def validation_step(self, batch: list[Scene], _: int) -> None:
        for scene in batch:
            found = self(scene)
            with torch.autocast(self.device.type, enabled=False):
                self.scores.update(found, scene)

    test_step = validation_step

    def tabulate(self, scores: dict[str, float]) -> list[Table]:
        return score_tables(scores, self.classes)

    def draw(self, batch: list[Scene]) -> Media:
        scenes, results = move_data_to_device((batch, [self(scene) for scene in batch]), "cpu")
        return draw_scenes(scenes, results, self.classes)


def _place(meshes: Meshes, frustums: Frustums) -> list[Mesh]:
    """From region space to the camera frame."""
    return meshes.with_vertices(frustums.select(meshes.topology.mesh_of_vertex).to_camera(meshes.vertices)).unpack()
