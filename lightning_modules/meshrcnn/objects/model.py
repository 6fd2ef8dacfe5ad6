"""The ShapeNet model. Its meshes and their losses are in the camera frame."""

import math
from collections.abc import Sequence

import torch
from lightning.fabric.utilities import move_data_to_device
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.transforms.functional import pil_to_tensor

from oneview.cameras import centred_intrinsics
from oneview.datamodules.mesh_config import MeshDataConfig
from oneview.datamodules.shapenet.camera import FOCAL_LENGTH
from oneview.datamodules.shapenet.datamodule import Previews
from oneview.datamodules.shapenet.dataset import Views
from oneview.datamodules.shapenet.prepare import CACHED_POINTS
from oneview.errors import InputError
from oneview.kernels.support.devices import tensor_like
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.meshrcnn.backbones import ALL_FROZEN, STRIDES, build_backbone
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.frustum import Frustums
from oneview.lightning_modules.meshrcnn.heads import VoxelHead, unit_spheres
from oneview.lightning_modules.meshrcnn.network import (
    Network,
    RegionFeatures,
    TrainingRegions,
    backbone_variant,
    build_mesh_head,
)
from oneview.lightning_modules.meshrcnn.objects.pictures import draw_objects
from oneview.lightning_modules.meshrcnn.objects.scores import ShapeNetScores
from oneview.lightning_modules.meshrcnn.prediction import FocalLength, Found, Framed, Reconstruction
from oneview.lightning_modules.meshrcnn.voxels import authors_far_corner, true_voxels
from oneview.lightning_modules.metrics import RowMetric
from oneview.media.images import ImageSource, read_image
from oneview.meshes import Meshes, Surface

# The authors' grid spans this range of OpenGL's depth, for clipping planes at 0.1 and 100.
AUTHORS_DEPTHS = 0.67, 0.92
_DEPTH_RANGE = [0.2002002 / (1.002002 - depth) for depth in AUTHORS_DEPTHS]
_LEAST_DEPTH = 0.1
# These are about the size and the place of R2N2's objects. The second is along the frustum, from -1 to 1.
_SPHERE_RADIUS = 0.3
_SPHERE_AT = 0.45


class ObjectModel(Network):
    """The voxel head reads the backbone's coarsest map, and the mesh head reads all four."""

    BACKBONE = "backbone"
    STAGES = len(STRIDES)  # of the backbone

    def __init__(self, config: MeshRCNNConfig, data: MeshDataConfig) -> None:
        super().__init__(config, data)
        if config.mesh.points > CACHED_POINTS:
            raise InputError(f"model.mesh.points can be at most {CACHED_POINTS}, which is what each model keeps.")
        if config.transfer.enabled:
            raise InputError("preset=transfer and model.transfer are for scenes. On ShapeNet, use preset=cpu or small.")
        if config.voxel.authors_alignment:
            self.far_corner = authors_far_corner(config.voxel.size)
        encoder = config.encoder
        self.variant = backbone_variant(encoder.backbone)
        frozen_norm = encoder.frozen_stages == ALL_FROZEN
        self.backbone = build_backbone(encoder.backbone, encoder.frozen_stages, frozen_norm, self.STAGES)
        channels = self.build_neck(self.backbone.channels)
        self.voxel_head = VoxelHead(channels[-1], config.voxel) if config.mesh.sphere is None else None
        self.mesh_head = build_mesh_head(sum(channels), config.mesh, padding="zeros")
        one_pixel_camera = centred_intrinsics(FOCAL_LENGTH, (1, 1))
        whole_image = Frustums.around(torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([_DEPTH_RANGE]), one_pixel_camera)
        self.frustum = nn.Buffer(torch.cat(whole_image), persistent=False)  # its scale, then its offset

    def build_neck(self, channels: list[int]) -> list[int]:
        """Add any layers between the backbone and the heads, and return the channels of the maps that they give."""
        return channels

    def image_maps(self, image: Tensor) -> tuple[list[Tensor], Frustums]:
        """Return the feature maps of images (B, 3, S, S) in [0, 1], finest first, and the frustum that each spans."""
        scale, offset = self.frustum[:, None].expand(-1, len(image), -1)
        return self.backbone_maps(image), Frustums(scale, offset)

    def backbone_maps(self, image: Tensor) -> list[Tensor]:
        return self.backbone(self.backbone.normalize(image).to(memory_format=torch.channels_last))

    def encode(self, image: Tensor) -> RegionFeatures:
        """Encode images (B, 3, S, S) from 0 to 255."""
        maps, frustums = self.image_maps(image / 255)
        if self.voxel_head is None:
            return RegionFeatures(None, maps, frustums)
        return RegionFeatures(F.interpolate(maps[-1], self.config.voxel.size // 2, mode="bilinear"), maps, frustums)

    def training_regions(self, batch: Views, refine: bool) -> TrainingRegions:
        features = self.encode(batch.image)
        voxels = None if self.voxel_head is None else self.true_voxels(batch, _frustums(features))
        count = math.ceil((self.config.mesh.regions_per_image or 1) * len(batch.image))
        points = self.config.mesh.points
        surfaces = Surface(batch.points[:count, :points], batch.normals[:count, :points], batch.side[:count] > 0)
        features = features._replace(mesh_maps=[maps[:count] for maps in features.mesh_maps])
        other_views = batch.silhouettes[:count], batch.to_other_views[:count]
        return TrainingRegions({}, features, voxels, surfaces if refine else None, other_views)

    def true_voxels(self, views: Views, frustums: Frustums) -> Tensor:
        size = self.config.voxel.size
        scale, offset = frustums.scale[:, None], frustums.offset[:, None]
        if self.config.voxel.authors_alignment:
            # They round to the nearest of `size` points from -1 to 1, so their cells reach half a cell further.
            scale, offset = scale * (1 - 1 / size), offset * (1 - 1 / size)
        frustums = Frustums(scale, offset)
        return true_voxels(frustums, frustums.from_camera(views.points), views.solid, views.camera_to_solid, size)

    def from_cube(self, meshes: Meshes, features: RegionFeatures) -> Meshes:
        return _frustums(features).meshes_to_camera(meshes)

    def spheres(self, features: RegionFeatures) -> Meshes:
        unit = unit_spheres(self.config.mesh.sphere or 0, features.mesh_count, self.frustum.device)
        frustums = _frustums(features).select(unit.topology.mesh_of_vertex)
        centres = frustums.to_camera(tensor_like([0, 0, _SPHERE_AT], unit.vertices))
        return unit.with_vertices(_SPHERE_RADIUS * unit.vertices + centres)

    def refine(self, features: RegionFeatures, meshes: Meshes) -> list[Meshes]:
        def to_cube(meshes: Meshes) -> Tensor:
            in_front = torch.cat([meshes.vertices[:, :2], meshes.vertices[:, 2:].clamp(min=_LEAST_DEPTH)], 1)
            return _frustums(features).select(meshes.topology.mesh_of_vertex).from_camera(in_front)

        return self.mesh_head(features.mesh_maps, meshes, to_cube)

    def forward(self, image: Tensor) -> list[Meshes]:
        """Return the meshes of images (B, 3, S, S) from 0 to 255, before refining and after each stage."""
        return self.shapes(self.encode(image))[1]

    def find_objects(self, images: Sequence[Tensor], intrinsics: Tensor | None, min_score: float) -> list[list[Found]]:
        logits, stages = self.shapes(self.encode(torch.stack(list(images))))
        by_image = zip(*(meshes.unpack() for meshes in stages), strict=True)
        return [
            [Found(list(meshes), None if logits is None else logits[row].sigmoid())]
            for row, meshes in enumerate(by_image)
        ]

    def inputs(self, batch: Views) -> tuple[Sequence[Tensor], Tensor | None]:
        return batch.image.unbind(), None

    def frame(self, image: ImageSource, focal_length: FocalLength) -> Framed:
        if any(focal_length):
            raise InputError("A ShapeNet model has a fixed camera. Leave the focal length out.")
        photo = read_image(image, clear_to_black=True)
        square = pil_to_tensor(_padded_to_square(photo, self.data.short_side))
        intrinsics = centred_intrinsics(FOCAL_LENGTH * max(photo.size), (photo.height, photo.width))
        return Framed(photo, intrinsics, "fixed: that of R2N2's renderings", square)

    def reconstruct(self, photos: Sequence[Framed], min_score: float) -> list[Reconstruction]:
        found = self.find_objects([framed.image.to(self.frustum.device) for framed in photos], None, min_score)
        return list(map(Framed.with_objects, photos, found, strict=True))

    def load_pretrained(self) -> None:
        if self.config.encoder.weights == "imagenet":
            self.backbone.load_pretrained(otherwise="model.encoder.weights=random")

    def new_scores(self) -> ShapeNetScores:
        return ShapeNetScores(self.data)

    def score(self, batch: Views, scores: RowMetric) -> None:
        stages = self(batch.image)
        with torch.autocast(batch.image.device.type, enabled=False):
            scores.update(stages[0], stages[-1], batch)

    def draw(self, batch: Previews) -> Media:
        stages = [meshes.unpack() for meshes in self(batch.views.image)]
        return draw_objects(*move_data_to_device((batch.views.image, stages[0], stages[-1], batch.meshes), "cpu"))


def _frustums(features: RegionFeatures) -> Frustums:
    assert features.frustums is not None
    return features.frustums


def _padded_to_square(photo: Image.Image, new_side: int) -> Image.Image:
    """Centre a photo on a black square, to the half pixel, and resize that."""
    side = max(photo.size)
    padded = ImageOps.expand(photo, ((side - photo.width + 1) // 2, (side - photo.height + 1) // 2))
    left = (padded.width - side) / 2
    top = (padded.height - side) / 2
    return padded.resize((new_side, new_side), Image.Resampling.BILINEAR, (left, top, left + side, top + side))
