"""The ShapeNet model: one object, whose region is the whole image. Its meshes and losses are in the camera frame."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.datamodules.shapenet.camera import FOCAL_LENGTH
from oneview.datamodules.shapenet.dataset import Views
from oneview.datamodules.shapenet.prepare import CACHED_POINTS
from oneview.errors import InputError
from oneview.lightning_modules.imagenet import imagenet_weights, normalize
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
_SPHERE_RADIUS, _SPHERE_DEPTH = 0.3, 1.4  # about those of R2N2's objects


class ObjectModel(nn.Module):
    def __init__(self, config: MeshRCNNConfig) -> None:
        super().__init__()
        if config.mesh.points > CACHED_POINTS:
            raise InputError(f"model.mesh.points can be at most {CACHED_POINTS}, which is what each model keeps.")
        self.config, self.backbone = config, torchvision.models.get_model(config.encoder.backbone)
        channels = [self.backbone.fc.in_features >> level for level in range(4)]
        del self.backbone.fc
        self.voxel_head = VoxelHead(channels[0], config.voxel) if config.mesh.sphere is None else None
        self.mesh_head = MeshHead(sum(channels), config.mesh, padding="zeros")
        camera = torch.tensor([[FOCAL_LENGTH, 0, 0], [0, FOCAL_LENGTH, 0], [0, 0, 1]])  # of a one-pixel image
        whole = Frustums.around(torch.tensor([[0.0, 0, 1, 1]]), torch.tensor([[_NEAR, _FAR]]), camera)
        self.frustum = nn.Buffer(torch.cat(whole), persistent=False)

    def load_initial_weights(self) -> None:
        if self.config.encoder.weights == "imagenet":
            weights = imagenet_weights(self.config.encoder.backbone, "model.encoder.weights=random")
            self.backbone.load_state_dict({key: weights[key] for key in self.backbone.state_dict()})

    def encode(self, image: Tensor) -> tuple[list[Tensor], Tensor | None]:
        """From uint8 (B, 3, S, S): the backbone's four stages, and the voxel logits (B, z, y, x)."""
        net, maps = self.backbone, []
        level = net.maxpool(net.relu(net.bn1(net.conv1(normalize(image / 255).to(memory_format=torch.channels_last)))))
        for stage in (net.layer1, net.layer2, net.layer3, net.layer4):
            maps.append(level := stage(level))
        if self.voxel_head is None:
            return maps, None
        return maps, self.voxel_head(F.interpolate(level, self.config.voxel.size // 2, mode="bilinear"))

    def cubified(self, occupied: Tensor) -> Meshes:
        far = 1 + 2 / (self.config.voxel.size - 1) * self.config.voxel.authors_alignment
        meshes = cubify(occupied, ((-1, -1, -1), (far, far, far)))
        return meshes.with_vertices(Frustums(*self.frustum).to_camera(meshes.vertices))

    def refine(self, maps: list[Tensor], meshes: Meshes) -> list[Meshes]:
        def to_cube(vertices: Tensor) -> Tensor:
            in_front = torch.cat([vertices[:, :2], vertices[:, 2:].clamp(min=_LEAST_DEPTH)], 1)
            return Frustums(*self.frustum).from_camera(in_front)

        return self.mesh_head(maps, meshes, to_cube)

    def stages(self, maps: list[Tensor], logits: Tensor | None) -> list[Meshes]:
        """The meshes before refining, and after each stage."""
        if logits is None:
            unit = spheres(self.config.mesh.sphere or 0, len(maps[0]), maps[0].device)
            start = unit.with_vertices(_SPHERE_RADIUS * unit.vertices + unit.vertices.new_tensor([0, 0, _SPHERE_DEPTH]))
        else:
            start = self.cubified(logits.detach().sigmoid() >= self.config.voxel.threshold)
        return [start, *self.refine(maps, start)]

    def forward(self, image: Tensor) -> list[Meshes]:
        return self.stages(*self.encode(image))

    def losses(self, views: Views, refine: bool) -> dict[str, Tensor]:
        (maps, logits), terms, count = self.encode(views.image), {}, self.config.mesh.points
        if logits is not None:
            terms["voxel"] = F.binary_cross_entropy_with_logits(logits, self.true_voxels(views).float())
        if refine:
            truth = Surface(views.points[:, :count], views.normals[:, :count], views.side > 0)
            terms |= mesh_losses(self.stages(maps, logits)[1:], truth, self.config.mesh.farthest_target)
        return terms

    def true_voxels(self, views: Views) -> Tensor:
        size = self.config.voxel.size
        # The authors round to the nearest of `size` points from -1 to 1, so their cells reach half a cell further.
        frustum = Frustums(*self.frustum * (1 - self.config.voxel.authors_alignment / size))
        return true_voxels(frustum, frustum.from_camera(views.points), views.solid, views.camera_to_solid, size)
