"""What the heads should predict for each foreground region."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchvision.ops import roi_align

from oneview.datamodules.pix3d.dataset import Scene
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
        owners = zip(regions.images.tolist(), regions.objects.tolist(), strict=True)
        self.bodies = [scenes[image].bodies[number] for image, number in owners]
        self.intrinsics = torch.stack([scene.intrinsics for scene in scenes])[regions.images]
        depth_ranges = torch.stack([body.depth_range for body in self.bodies])
        self.log_extents = encode_extent(depth_ranges, regions.boxes, self.intrinsics[:, 1, 1])
        self.frustums = Frustums.around(regions.boxes, depth_ranges, self.intrinsics)

    def masks(self, count: int) -> Tensor:
        """Return (count, 28, 28) coverage, from 0 to 1."""
        regions = self.regions.select(slice(count))
        masks = regions.boxes.new_empty(len(regions.boxes), 1, 2 * MASK_POOL, 2 * MASK_POOL)
        for image, scene in enumerate(self.scenes):
            in_image = regions.images == image
            rois = torch.cat([regions.objects[in_image, None], regions.boxes[in_image]], 1)
            masks[in_image] = roi_align(scene.masks[:, None] / 255, rois, 2 * MASK_POOL, sampling_ratio=1, aligned=True)
        return masks[:, 0]

    def surfaces(self, count: int, points: int) -> Surface:
        """Return samples of each whole true mesh, even in region space and not clipped to the cube."""
        meshes = Meshes.pack([body.mesh for body in self.bodies[:count]])
        vertices = self.frustums.select(meshes.topology.mesh_of_vertex).from_camera(meshes.vertices)
        return sample_surface(meshes.with_vertices(vertices), points)

    def voxels(self, count: int, size: int, far_corner: float = 1) -> Tensor:
        """Return (count, z, y, x) booleans, for a grid from -1 to `far_corner` in region space."""
        shrink = 2 / (far_corner + 1)
        shell = shrink * self.surfaces(count, _SAMPLES_PER_SLICE_CELL * size**2).points + (shrink - 1)
        scale, offset = self.frustums.select((slice(count), None))
        grids = Frustums(shrink * scale, shrink * offset + (shrink - 1))
        solids = torch.stack([body.solid for body in self.bodies[:count]])
        to_solids = torch.stack([body.camera_to_solid for body in self.bodies[:count]])
        return true_voxels(grids, shell, solids, to_solids, size)
