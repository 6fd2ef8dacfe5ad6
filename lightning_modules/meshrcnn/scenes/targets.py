"""What the heads should predict for each foreground region."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.ops import roi_align

from oneview.datamodules.pix3d.dataset import Scene
from oneview.kernels.support.devices import tensor_like
from oneview.lightning_modules.meshrcnn.frustum import Frustums, encode_extent
from oneview.lightning_modules.meshrcnn.scenes.detector import MASK_POOL, Regions
from oneview.lightning_modules.meshrcnn.voxels import true_voxels
from oneview.meshes import Meshes, Surface, sample_surface

_SAMPLES_PER_SLICE_CELL = 16  # of the true surface, to mark the cells that it passes through


class Targets:
    """The methods answer for the first `count` regions, as each head may train on fewer than all."""

    def __init__(self, scenes: Sequence[Scene], regions: Regions) -> None:
        self.scenes = scenes
        self.regions = regions
        self._drawn: Surface | None = None
        self.images, objects = torch.stack([regions.images, regions.objects]).tolist()
        self.bodies = [scenes[image].bodies[number] for image, number in zip(self.images, objects, strict=True)]
        self.intrinsics = torch.stack([scene.intrinsics for scene in scenes])[regions.images]
        depth_ranges = torch.stack([body.depth_range for body in self.bodies])
        self.log_extents = encode_extent(depth_ranges, regions.boxes, self.intrinsics[:, 1, 1])
        self.frustums = Frustums.around(regions.boxes, depth_ranges, self.intrinsics)

    def masks(self, count: int) -> Tensor:
        """Return (count, 28, 28) coverage, from 0 to 1."""
        regions = self.regions.select(slice(count))
        masks = regions.boxes.new_empty(len(regions.boxes), 1, 2 * MASK_POOL, 2 * MASK_POOL)
        rois = torch.cat([regions.objects[:, None], regions.boxes], 1)
        for image in set(self.images[:count]):
            rows = tensor_like([row for row, owner in enumerate(self.images[:count]) if owner == image], regions.images)
            coverage = self.scenes[image].masks[:, None] / 255
            masks[rows] = roi_align(coverage, rois[rows], 2 * MASK_POOL, sampling_ratio=1, aligned=True)
        return masks[:, 0]

    def surfaces(self, count: int, points: int) -> Surface:
        """Return samples of each whole true mesh, even in region space and not clipped to the cube.

        The last draw is used again if it is large enough.
        """
        drawn = self._drawn
        if drawn is None or len(drawn.points) < min(count, len(self.bodies)) or drawn.points.shape[1] < points:
            meshes = Meshes.pack([body.mesh for body in self.bodies[:count]])
            vertices = self.frustums.select(meshes.topology.mesh_of_vertex).from_camera(meshes.vertices)
            self._drawn = drawn = sample_surface(meshes.with_vertices(vertices), points)
        return Surface(drawn.points[:count, :points], drawn.normals[:count, :points], drawn.valid[:count])

    def voxels(self, count: int, size: int, far_corner: float = 1) -> Tensor:
        """Return (count, z, y, x) booleans, for a grid from -1 to `far_corner` in region space."""
        shrink = 2 / (far_corner + 1)
        shell = shrink * self.surfaces(count, _SAMPLES_PER_SLICE_CELL * size**2).points + (shrink - 1)
        scale, offset = self.frustums.select((slice(count), None))
        grids = Frustums(shrink * scale, shrink * offset + (shrink - 1))
        solids = torch.stack([body.solid for body in self.bodies[:count]])
        to_solids = torch.stack([body.camera_to_solid for body in self.bodies[:count]])
        return true_voxels(grids, shell, solids, to_solids, size)
