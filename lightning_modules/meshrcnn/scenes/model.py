"""The Pix3D model. Its heads and their losses work in region space."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from lightning.fabric.utilities import move_data_to_device
from PIL import Image
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.functional import pil_to_tensor

from oneview.cameras import centred_intrinsics, resize_intrinsics
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.pix3d.dataset import Scene, network_size
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.frustum import Frustums, decode_extent
from oneview.lightning_modules.meshrcnn.heads import DepthHead, VoxelHead, unit_spheres
from oneview.lightning_modules.meshrcnn.network import (
    Network,
    RegionFeatures,
    TrainingRegions,
    backbone_variant,
    build_mesh_head,
)
from oneview.lightning_modules.meshrcnn.prediction import FocalLength, Found, Framed, Reconstruction
from oneview.lightning_modules.meshrcnn.scenes import detectron2
from oneview.lightning_modules.meshrcnn.scenes.classes import rearrange_classes
from oneview.lightning_modules.meshrcnn.scenes.detector import BOX_POOL, MASK_POOL, Detector, Features, Regions
from oneview.lightning_modules.meshrcnn.scenes.pictures import draw_scenes
from oneview.lightning_modules.meshrcnn.scenes.pretrained import load_pretrained
from oneview.lightning_modules.meshrcnn.scenes.scores import Detections, Pix3DScores, match_objects
from oneview.lightning_modules.meshrcnn.scenes.targets import Targets
from oneview.lightning_modules.meshrcnn.voxels import authors_far_corner
from oneview.lightning_modules.metrics import RowMetric
from oneview.media.images import ImageSource, read_image
from oneview.meshes import Mesh, Meshes


class _Shapes(NamedTuple):
    """What the heads make of D boxes."""

    masks: Tensor  # (D, 28, 28) probabilities over the boxes
    voxel_logits: Tensor | None  # (D, z, y, x)
    stages: list[list[Mesh]]  # the D meshes before refining and after each stage, in the camera frame


class _Picture(NamedTuple):
    image: Tensor  # (3, H, W) from 0 to 255, at the network's size
    intrinsics: Tensor  # (3, 3), of that image
    photo_size: tuple[int, int]  # the height and width that it was resized from


class RegionCounts(NamedTuple):
    """How many of a batch's regions, from the first, each head gets."""

    masks: int
    voxels: int
    meshes: int


class HeadInputs(NamedTuple):
    """Each head's (regions, C, side, side) features."""

    depth: Tensor
    mask: Tensor
    voxel: Tensor | None
    mesh: Tensor


class SceneModel(Network):
    BACKBONE = "detector.backbone.body"
    PREDICT_OPTIONS = ("focal_length_px", "focal_length_35mm", "min_score")

    def __init__(self, config: MeshRCNNConfig, data: MeshDataConfig) -> None:
        super().__init__(config, data)
        self.variant = backbone_variant(config.detector.backbone)
        channels = config.detector.channels
        self.detector = self.build_detector()
        self.depth_head = DepthHead(channels * BOX_POOL**2, config.detector.hidden, len(data.classes))
        self.voxel_head = VoxelHead(channels, config.voxel) if config.mesh.sphere is None else None
        self.mesh_head = build_mesh_head(channels, config.mesh)
        if config.detector.detectron2:
            self.far_corner = authors_far_corner(config.voxel.size)

    def build_detector(self) -> Detector:
        return Detector(self.config.detector, self.config.mask, len(self.data.classes))

    def foreground(self, features: Features, batch: list[Scene]) -> tuple[dict[str, Tensor], Regions, Tensor | None]:
        """Return Faster R-CNN's losses, the regions that train the other heads, and their box features if known."""
        return self.detector.box_losses(features, batch)

    def region_counts(self, regions: int, images: int) -> RegionCounts:
        shares = (head.regions_per_image for head in (self.config.mask, self.config.voxel, self.config.mesh))
        return RegionCounts(
            *(regions if share is None else min(math.ceil(share * images), regions) for share in shares)
        )

    def head_inputs(
        self, features: Features, regions: Regions, intrinsics: Tensor, counts: RegionCounts, box_maps: Tensor | None
    ) -> HeadInputs:
        """Pool what the heads read. `intrinsics` (R, 3, 3) are of each region's image."""
        pool = self.detector.pool
        if box_maps is None:
            box_maps = pool(features, regions, BOX_POOL)
        maps = pool(features, regions.select(slice(max(counts.masks, counts.meshes))), MASK_POOL)
        voxel_maps = None
        if self.voxel_head is not None:
            for_voxels = regions.select(slice(max(counts.voxels, counts.meshes)))
            voxel_maps = pool(features, for_voxels, self.config.voxel.size // 2)
        return HeadInputs(box_maps, maps[: counts.masks], voxel_maps, maps[: counts.meshes])

    def training_regions(self, batch: list[Scene], refine: bool) -> TrainingRegions:
        """Add to Faster R-CNN's losses the mask's cross-entropy, and a smooth L1 loss on the log depth extent."""
        config = self.config
        features = self.detector([scene.image for scene in batch])
        losses, regions, box_maps = self.foreground(features, batch)
        if len(regions.boxes) == 0:
            return TrainingRegions(losses)

        counts = self.region_counts(len(regions.boxes), len(batch))
        targets = Targets(batch, regions)
        maps = self.head_inputs(features, regions, targets.intrinsics, counts, box_maps)
        log_extents = self.depth_head(maps.depth, regions.labels)
        losses["depth"] = config.loss.depth * F.smooth_l1_loss(log_extents, targets.log_extents)

        mask_logits = self.detector.mask_logits(maps.mask, regions.labels[: counts.masks])
        true_masks = targets.masks(counts.masks) > config.mask.target_threshold
        losses["mask"] = F.binary_cross_entropy_with_logits(mask_logits, true_masks.float())

        true_voxels = None if maps.voxel is None else targets.voxels(counts.voxels, config.voxel.size, self.far_corner)
        true_surfaces = targets.surfaces(counts.meshes, config.mesh.points) if refine else None
        outlines = targets.masks(counts.meshes) if refine and config.loss.silhouette else None
        features_3d = RegionFeatures(maps.voxel, [maps.mesh])
        return TrainingRegions(losses, features_3d, true_voxels, true_surfaces, true_masks=outlines)

    def spheres(self, features: RegionFeatures) -> Meshes:
        return unit_spheres(self.config.mesh.sphere or 0, features.mesh_count, features.mesh_maps[0].device)

    def refine(self, features: RegionFeatures, meshes: Meshes) -> list[Meshes]:
        return self.mesh_head(features.mesh_maps, meshes)

    def forward(self, scene: Scene) -> Detections:
        """Return the detections that overlap a true object, each placed at that object's depth as the protocol asks."""
        features = self.detector([scene.image])
        boxes, scores, labels = self.detector.detect(features)[0]
        objects = match_objects(boxes, labels, scene)
        boxes, scores, labels, objects = (values[objects >= 0] for values in (boxes, scores, labels, objects))
        depths = boxes.new_tensor([float(body.depth_range.mean()) for body in scene.bodies])[objects]
        masks, _, stages = self.box_shapes(features, boxes, labels, scene.intrinsics, depths, scene.masks.shape[1:])
        return Detections(boxes, scores, labels, objects, masks, stages[0], stages[-1])

    def find_objects(self, images: Sequence[Tensor], intrinsics: Tensor | None, min_score: float) -> list[list[Found]]:
        pictures = []
        for number, image in enumerate(images):
            size = image.shape[1], image.shape[2]
            if intrinsics is None:
                camera = centred_intrinsics(FocalLength().resolve(image, size)[0], size)
            else:
                camera = intrinsics[number]
            pictures.append(_Picture(image, camera.to(image.device), size))
        return self._find_in(pictures, min_score)

    def inputs(self, batch: list[Scene]) -> tuple[Sequence[Tensor], Tensor | None]:
        return [scene.image for scene in batch], torch.stack([scene.intrinsics for scene in batch])

    def frame(self, image: ImageSource, focal_length: FocalLength) -> Framed:
        photo = read_image(image)
        photo_size = photo.height, photo.width
        pixels, origin = focal_length.resolve(image, photo_size)
        height, width = network_size(photo_size, self.data.short_side, self.data.long_side)
        resized = pil_to_tensor(photo.resize((width, height), Image.Resampling.BILINEAR))
        return Framed(photo, centred_intrinsics(pixels, photo_size), origin, resized)

    def reconstruct(self, photos: Sequence[Framed], min_score: float) -> list[Reconstruction]:
        device = next(self.parameters()).device
        pictures = []
        for photo, intrinsics, _, image in photos:
            photo_size = photo.height, photo.width
            camera = resize_intrinsics(intrinsics, photo_size, (image.shape[1], image.shape[2]))
            pictures.append(_Picture(image.to(device), camera.to(device), photo_size))
        return list(map(Framed.with_objects, photos, self._find_in(pictures, min_score), strict=True))

    def _find_in(self, pictures: Sequence[_Picture], min_score: float) -> list[list[Found]]:
        """Return each picture's objects. Only pictures of one size share a batch, as padding changes the features."""
        results = []
        for _, group in groupby(pictures, lambda picture: picture.image.shape):
            batch = list(group)
            features = self.detector([picture.image for picture in batch])
            for number, detections in enumerate(self.detector.detect(features)):
                boxes, scores, labels = (values[detections[1] >= min_score] for values in detections)
                results.append(self._objects(features, number, batch[number], boxes, scores, labels))
        return results

    def _objects(
        self, features: Features, number: int, picture: _Picture, boxes: Tensor, scores: Tensor, labels: Tensor
    ) -> list[Found]:
        """Return the objects that were detected in one picture of a batch, with their boxes scaled to its photo.

        One image cannot tell distance from size, so each object's centre is put at a depth of 1.
        """
        image, intrinsics, photo_size = picture
        depths = torch.ones_like(scores)
        masks, logits, stages = self.box_shapes(features, boxes, labels, intrinsics, depths, photo_size, number)
        boxes = boxes * boxes.new_tensor([photo_size[1] / image.shape[2], photo_size[0] / image.shape[1]]).repeat(2)
        return [
            Found(
                stages=[meshes[row] for meshes in stages],
                voxels=None if logits is None else logits[row].sigmoid(),
                label=self.data.classes[int(labels[row]) - 1],
                score=float(scores[row].detach()),
                box=boxes[row],
                box_mask=masks[row],
                image_size=photo_size,
            )
            for row in range(len(boxes))
        ]

    def box_shapes(
        self,
        features: Features,
        boxes: Tensor,
        labels: Tensor,
        intrinsics: Tensor,
        depths: Tensor,
        photo_size: tuple[int, ...],
        image: int = 0,
    ) -> _Shapes:
        """Run the heads on boxes in one `image` of the batch, whose objects' centres are at the `depths`.

        `intrinsics` are of that image, which is a photo of `photo_size` resized.
        """
        if len(boxes) == 0:
            return _Shapes(boxes.new_zeros(0, 2 * MASK_POOL, 2 * MASK_POOL), None, [[]])
        regions = Regions(boxes, torch.full_like(labels, image), labels, torch.zeros_like(labels))
        everywhere = RegionCounts(*[len(boxes)] * 3)
        maps = self.head_inputs(features, regions, intrinsics.expand(len(boxes), 3, 3), everywhere, None)
        logits, stages = self.shapes(RegionFeatures(maps.voxel, [maps.mesh]))

        log_extents = self.depth_head(maps.depth, labels)
        if self.config.detector.detectron2:
            intrinsics = detectron2.placing_camera(intrinsics, features.images.image_sizes[image], photo_size)
        frustums = Frustums.around(boxes, decode_extent(log_extents, boxes, intrinsics[1, 1], depths), intrinsics)
        in_camera = [frustums.meshes_to_camera(meshes).unpack() for meshes in stages]
        return _Shapes(self.detector.mask_logits(maps.mask, labels).sigmoid(), logits, in_camera)

    def load_pretrained(self) -> None:
        load_pretrained(self.detector, self.config.detector)

    def for_our_classes(self, weights: dict[str, Tensor], classes: list[str]) -> dict[str, Tensor]:
        return rearrange_classes(weights, classes, self.state_dict(prefix="model."), self.data.classes)

    def new_scores(self) -> Pix3DScores:
        return Pix3DScores(self.data.classes)

    def score(self, batch: list[Scene], scores: RowMetric) -> None:
        for scene in batch:
            detections = self(scene)
            with torch.autocast(scene.image.device.type, enabled=False):
                scores.update(detections, scene)

    def draw(self, batch: list[Scene]) -> Media:
        scenes, results = move_data_to_device((batch, [self(scene) for scene in batch]), "cpu")
        return draw_scenes(scenes, results, self.data.classes)
