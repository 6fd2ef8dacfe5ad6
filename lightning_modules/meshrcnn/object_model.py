"""The ShapeNet model: one object, whose region is the whole image. Its meshes and losses are in the camera frame."""

import math
from typing import NamedTuple

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.shapenet.camera import FOCAL_LENGTH
from oneview.datamodules.shapenet.dataset import Views
from oneview.datamodules.shapenet.prepare import CACHED_POINTS
from oneview.errors import InputError
from oneview.lightning_modules.imagenet import imagenet_weights, normalize
from oneview.lightning_modules.meshrcnn.compact import TopDown, zoomed
from oneview.lightning_modules.meshrcnn.config import MeshRCNNConfig
from oneview.lightning_modules.meshrcnn.frustum import Frustums
from oneview.lightning_modules.meshrcnn.heads import MeshHead, VoxelHead, spheres
from oneview.lightning_modules.meshrcnn.losses import mesh_losses
from oneview.lightning_modules.meshrcnn.targets import true_voxels
from oneview.meshes import Meshes, Surface, cubify

# The authors' grid spans this range of OpenGL's depth, for clipping planes at 0.1 and 100.
AUTHORS_DEPTHS = 0.67, 0.92
_NEAR, _FAR = (0.2002002 / (1.002002 - depth) for depth in AUTHORS_DEPTHS)
_LEAST_DEPTH = 0.1
_SPHERE_RADIUS, _SPHERE_AT = 0.3, 0.45  # about those of R2N2's objects; the second is along the frustum, from -1 to 1


class Encoding(NamedTuple):
    maps: list[Tensor]  # that the mesh head reads
    voxel_logits: Tensor | None  # (B, z, y, x)
    frustums: Frustums  # that each image's maps and voxels span


class ObjectModel(nn.Module):
    def __init__(self, config: MeshRCNNConfig) -> None:
        super().__init__()
        if config.mesh.points > CACHED_POINTS:
            raise InputError(f"model.mesh.points can be at most {CACHED_POINTS}, which is what each model keeps.")
        self.config, encoder = config, config.encoder
        self.backbone = torchvision.models.get_model(encoder.backbone)
        channels = [self.backbone.fc.in_features >> level for level in (3, 2, 1, 0)]
        del self.backbone.fc
        self.top_down = None
        if encoder.compact:
            del self.backbone.layer4
            self.top_down = TopDown(channels[:3], encoder.compact_channels, encoder.compact_side)
            channels = [encoder.compact_channels]
        self.voxel_head = VoxelHead(channels[-1], config.voxel) if config.mesh.sphere is None else None
        self.mesh_head = MeshHead(sum(channels), config.mesh, padding="zeros")
        camera = torch.tensor([[FOCAL_LENGTH, 0, 0], [0, FOCAL_LENGTH, 0], [0, 0, 1]])  # of a one-pixel image
        whole = Frustums.around(torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([[_NEAR, _FAR]]), camera)
        self.frustum = nn.Buffer(torch.cat(whole), persistent=False)

    def load_initial_weights(self) -> None:
        if self.config.encoder.weights == "imagenet":
            weights = imagenet_weights(self.config.encoder.backbone, "model.encoder.weights=random")
            self.backbone.load_state_dict({key: weights[key] for key in self.backbone.state_dict()})

    def encode(self, image: Tensor) -> Encoding:
        """From uint8 (B, 3, S, S)."""
        image, frustums = image / 255, Frustums(*self.frustum[:, None].expand(-1, len(image), -1))
        if self.top_down is not None:
            image, frustums = zoomed(image, self.config.encoder.compact_side)
        level, maps = normalize(image).to(memory_format=torch.channels_last), []
        for name, layer in self.backbone.named_children():
            if name != "avgpool":
                level = layer(level)
            if name.startswith("layer"):
                maps.append(level)
        if self.top_down is not None:
            maps = [self.top_down(maps)]
        if self.voxel_head is None:
            return Encoding(maps, None, frustums)
        logits = self.voxel_head(F.interpolate(maps[-1], self.config.voxel.size // 2, mode="bilinear"))
        return Encoding(maps, logits, frustums)

    def cubified(self, occupied: Tensor, frustums: Frustums) -> Meshes:
        far = 1 + 2 / (self.config.voxel.size - 1) * self.config.voxel.authors_alignment
        meshes = cubify(occupied, ((-1, -1, -1), (far, far, far)))
        return meshes.with_vertices(frustums.select(meshes.topology.mesh_of_vertex).to_camera(meshes.vertices))

    def refine(self, maps: list[Tensor], frustums: Frustums, meshes: Meshes) -> list[Meshes]:
        def to_cube(meshes: Meshes) -> Tensor:
            in_front = torch.cat([meshes.vertices[:, :2], meshes.vertices[:, 2:].clamp(min=_LEAST_DEPTH)], 1)
            return frustums.select(meshes.topology.mesh_of_vertex).from_camera(in_front)

        return self.mesh_head(maps, meshes, to_cube)

    def stages(self, encoding: Encoding, count: int | None = None) -> list[Meshes]:
        """The meshes of the first `count` images, before refining and after each stage."""
        maps, logits, frustums = [level[:count] for level in encoding.maps], encoding.voxel_logits, encoding.frustums
        if logits is None:
            unit = spheres(self.config.mesh.sphere or 0, len(maps[0]), maps[0].device)
            centres = frustums.select(unit.topology.mesh_of_vertex).to_camera(
                unit.vertices.new_tensor([0, 0, _SPHERE_AT])
            )
            start = unit.with_vertices(_SPHERE_RADIUS * unit.vertices + centres)
        else:
            start = self.cubified(logits[:count].detach().sigmoid() >= self.config.voxel.threshold, frustums)
        return [start, *self.refine(maps, frustums, start)]

    def forward(self, image: Tensor) -> list[Meshes]:
        return self.stages(self.encode(image))

    def losses(self, views: Views, refine: bool) -> dict[str, Tensor]:
        encoding, terms, mesh = self.encode(views.image), {}, self.config.mesh
        if encoding.voxel_logits is not None:
            true = self.true_voxels(views, encoding.frustums).float()
            terms["voxel"] = F.binary_cross_entropy_with_logits(encoding.voxel_logits, true)
        if refine:
            count = math.ceil((mesh.regions_per_image or 1) * len(views.image))
            truth = Surface(
                views.points[:count, : mesh.points], views.normals[:count, : mesh.points], views.side[:count] > 0
            )
            terms |= mesh_losses(
                self.stages(encoding, count)[1:], truth, mesh.farthest_target, self.config.loss.distance
            )
        return terms

    def true_voxels(self, views: Views, frustums: Frustums) -> Tensor:
        size = self.config.voxel.size
        # The authors round to the nearest of `size` points from -1 to 1, so their cells reach half a cell further.
        frustums = Frustums(*(part[:, None] * (1 - self.config.voxel.authors_alignment / size) for part in frustums))
        return true_voxels(frustums, frustums.from_camera(views.points), views.solid, views.camera_to_solid, size)
