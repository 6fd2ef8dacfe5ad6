"""What the heads should predict for each foreground region."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import roi_align

from oneview.cameras import transform_points
from oneview.datamodules.pix3d.dataset import Scene
from oneview.lightning_modules.meshrcnn.detector import MASK_POOL, Regions
from oneview.lightning_modules.meshrcnn.frustum import Frustums, encode_extent
from oneview.meshes import Meshes, Surface, sample_surface
from oneview.meshes.voxelize import cells_with_points

_SAMPLES_PER_SLICE_CELL = 16  # of the true surface, to mark the cells that it passes through


class Targets:
    """The methods answer for the first `count` regions, as each head may train on fewer than all."""

    def __init__(self, scenes: Sequence[Scene], regions: Regions) -> None:
        self.scenes, self.regions = scenes, regions
        owners = zip(regions.images.tolist(), regions.objects.tolist(), strict=True)
        self.bodies = [scenes[image].bodies[number] for image, number in owners]
        intrinsics = torch.stack([scene.intrinsics for scene in scenes])[regions.images]
        depth_ranges = torch.stack([body.depth_range for body in self.bodies])
        self.log_extents = encode_extent(depth_ranges, regions.boxes, intrinsics[:, 1, 1])
        self.frustums = Frustums.around(regions.boxes, depth_ranges, intrinsics)

    def masks(self, count: int) -> Tensor:
        """(count, 28, 28) coverage, from 0 to 1."""
        regions = self.regions.select(slice(count))
        masks = regions.boxes.new_empty(len(regions.boxes), 1, 2 * MASK_POOL, 2 * MASK_POOL)
        for image, scene in enumerate(self.scenes):
            own = regions.images == image
            rois = torch.cat([regions.objects[own, None], regions.boxes[own]], 1)
            masks[own] = roi_align(scene.masks[:, None] / 255, rois, 2 * MASK_POOL, sampling_ratio=1, aligned=True)
        return masks[:, 0]

    def surfaces(self, count: int, points: int) -> Surface:
        """Samples of each whole true mesh, even in region space and not clipped to the cube."""
        meshes = Meshes.pack([body.mesh for body in self.bodies[:count]])
        vertices = self.frustums.select(meshes.topology.mesh_of_vertex).from_camera(meshes.vertices)
        return sample_surface(meshes.with_vertices(vertices), points)

    def voxels(self, count: int, size: int) -> Tensor:
        shell, bodies = self.surfaces(count, _SAMPLES_PER_SLICE_CELL * size**2).points, self.bodies[:count]
        solids, to_solids = torch.stack([b.solid for b in bodies]), torch.stack([b.camera_to_solid for b in bodies])
        return true_voxels(self.frustums.select((slice(count), None)), shell, solids, to_solids, size)


def true_voxels(frustums: Frustums, shell: Tensor, solids: Tensor, camera_to_solids: Tensor, size: int) -> Tensor:
    """(R, z, y, x): the cells that hold a surface point (R, N, 3) of the cube, or whose centres are in the object."""
    steps = (torch.arange(size, device=shell.device) + 0.5) * 2 / size - 1
    centres = frustums.to_camera(torch.cartesian_prod(steps, steps, steps).flip(1))
    in_solids = transform_points(centres, camera_to_solids).view(-1, size, size, size, 3)
    inside = F.grid_sample(solids[:, None].view(torch.uint8).float(), in_solids, "nearest", align_corners=False)
    return cells_with_points(shell, size) | (inside[:, 0] > 0)
