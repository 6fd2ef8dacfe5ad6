"""The Pix3D model: a detector, with the 3D heads on each of its regions."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.pix3d.dataset import Scene
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.detector import BOX_POOL, MASK_POOL, Detector, Features, Regions
from oneview.lightning_modules.meshrcnn.frustum import Frustums, decode_extent
from oneview.lightning_modules.meshrcnn.heads import DepthHead, MeshHead, VoxelHead, spheres
from oneview.lightning_modules.meshrcnn.losses import mesh_losses
from oneview.lightning_modules.meshrcnn.pretrained import load_pretrained
from oneview.lightning_modules.meshrcnn.scores import Detections, match_objects
from oneview.lightning_modules.meshrcnn.targets import Targets
from oneview.meshes import Mesh, Meshes, cubify


class Shapes(NamedTuple):
    """Of D regions."""

    masks: Tensor  # (D, 28, 28) probabilities over the boxes
    voxel_logits: Tensor | None  # (D, z, y, x)
    stages: list[list[Mesh]]  # the D meshes before refining and after each stage, in the camera frame


class SceneModel(nn.Module):
    def __init__(self, config: MeshRCNNConfig, class_count: int) -> None:
        super().__init__()
        self.config, channels = config, config.detector.channels
        self.detector = Detector(config.detector, config.mask, class_count)
        self.depth_head = DepthHead(channels * BOX_POOL**2, config.detector.hidden, class_count)
        self.voxel_head = VoxelHead(channels, config.voxel) if config.mesh.sphere is None else None
        self.mesh_head = MeshHead(channels, config.mesh)

    def load_initial_weights(self) -> None:
        load_pretrained(self.detector, self.config.detector)

    def losses(self, scenes: list[Scene], refine: bool) -> dict[str, Tensor]:
        features = self.detector([scene.image for scene in scenes])
        terms, regions, pooled = self.detector.box_losses(features, scenes)
        if len(regions.boxes) == 0:
            return terms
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

        if (logits := self._voxel_logits(features, regions.select(slice(max(for_voxels, for_mesh))))) is not None:
            true_voxels = targets.voxels(for_voxels, config.voxel.size)
            terms["voxel"] = F.binary_cross_entropy_with_logits(logits[:for_voxels], true_voxels.float())
        if refine:
            stages = self._stages(maps[:for_mesh], logits)[1:]
            truth = targets.surfaces(for_mesh, config.mesh.points)
            terms |= mesh_losses(stages, truth, config.mesh.farthest_target, config.loss.distance)
        return terms

    def forward(self, scene: Scene) -> Detections:
        """The detections that overlap a true object, each placed at that object's depth as the protocol asks."""
        features = self.detector([scene.image])
        boxes, scores, labels = self.detector.detect(features)[0]
        kept = (objects := match_objects(boxes, labels, scene)) >= 0
        boxes, scores, labels, objects = (values[kept] for values in (boxes, scores, labels, objects))
        centres = boxes.new_tensor([float(body.depth_range.mean()) for body in scene.bodies])[objects]
        masks, _, stages = self.shapes(features, boxes, labels, scene.intrinsics, centres)
        return Detections(boxes, scores, labels, objects, masks, stages[0], stages[-1])

    def shapes(self, features: Features, boxes: Tensor, labels: Tensor, intrinsics: Tensor, centres: Tensor) -> Shapes:
        """Of boxes in one image, whose objects are at the depths `centres`."""
        if len(boxes) == 0:
            return Shapes(boxes.new_zeros(0, 2 * MASK_POOL, 2 * MASK_POOL), None, [[]])
        regions = Regions(boxes, torch.zeros_like(labels), labels, torch.zeros_like(labels))
        maps, logits = self.detector.pool(features, regions, MASK_POOL), self._voxel_logits(features, regions)
        log_extents = self.depth_head(self.detector.pool(features, regions, BOX_POOL), labels)
        frustums = Frustums.around(boxes, decode_extent(log_extents, boxes, intrinsics[1, 1], centres), intrinsics)
        stages = [
            meshes.with_vertices(frustums.select(meshes.topology.mesh_of_vertex).to_camera(meshes.vertices)).unpack()
            for meshes in self._stages(maps, logits)
        ]
        return Shapes(self.detector.mask_logits(maps, labels).sigmoid(), logits, stages)

    def _voxel_logits(self, features: Features, regions: Regions) -> Tensor | None:
        if self.voxel_head is None:
            return None
        return self.voxel_head(self.detector.pool(features, regions, self.config.voxel.size // 2))

    def _stages(self, maps: Tensor, logits: Tensor | None) -> list[Meshes]:
        """In region space, for as many regions as have maps."""
        if logits is None:
            start = spheres(self.config.mesh.sphere or 0, len(maps), maps.device)
        else:
            start = cubify(logits[: len(maps)].detach().sigmoid() >= self.config.voxel.threshold)
        return [start, *self.mesh_head([maps], start)]
