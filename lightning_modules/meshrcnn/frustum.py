"""Region space: a box and a depth range cut a frustum out of the camera frame, which is mapped onto [-1, 1]^3.

u points right, v down and w away. w is even in inverse depth, so the map is projective and triangles stay flat.
Voxels, refinement and the mesh losses all work in this space.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from oneview.meshes import Meshes

_MOST_LOG_EXTENT = math.log(62.5)
_DEPTH_RATIO = 100  # no prediction is this many times nearer or farther than its object's centre


class Frustums(NamedTuple):
    """(u, v, w) = (x/z, y/z, 1/z) * scale + offset."""

    scale: Tensor  # (R, 3)
    offset: Tensor  # (R, 3)

    @staticmethod
    def around(boxes: Tensor, depth_ranges: Tensor, intrinsics: Tensor) -> Frustums:
        """Cut them by boxes (R, 4) at pixel edges, near and far z (R, 2), and cameras (R, 3, 3) or (3, 3)."""
        focal_lengths = intrinsics.diagonal(dim1=-2, dim2=-1)[..., :2]
        centres = intrinsics[..., :2, 2] + 0.5
        low = torch.cat([(boxes[:, :2] - centres) / focal_lengths, 1 / depth_ranges[:, :1]], 1)
        high = torch.cat([(boxes[:, 2:] - centres) / focal_lengths, 1 / depth_ranges[:, 1:]], 1)
        return Frustums.between(low, high)

    @staticmethod
    def between(low: Tensor, high: Tensor) -> Frustums:
        """Cut them by the (x/z, y/z, 1/z) of the corners that become -1 and 1."""
        return Frustums(2 / (high - low), -(high + low) / (high - low))

    def select(self, index: Tensor | tuple[slice, None]) -> Frustums:
        """Return the frustums that broadcast against some points: one for each packed vertex, for instance."""
        return Frustums(self.scale[index], self.offset[index])

    def from_camera(self, points: Tensor) -> Tensor:
        rays = torch.cat([points[..., :2], torch.ones_like(points[..., 2:])], -1) / points[..., 2:]
        return rays * self.scale + self.offset

    def to_camera(self, points: Tensor) -> Tensor:
        rays = (points - self.offset) / self.scale
        # Refinement can push a vertex past the frustum's vanishing point, from where it would wrap behind the camera.
        least = (-self.offset / self.scale)[..., 2:] / _DEPTH_RATIO
        depth = 1 / rays[..., 2:].clamp(min=least)
        return torch.cat([rays[..., :2] * depth, depth], -1)

    def meshes_to_camera(self, meshes: Meshes) -> Meshes:
        """Move each mesh of a batch from its own region's space into the camera frame."""
        return meshes.with_vertices(self.select(meshes.topology.mesh_of_vertex).to_camera(meshes.vertices))


def encode_extent(depth_ranges: Tensor, boxes: Tensor, focal_lengths: Tensor) -> Tensor:
    """Return (R,) ln(depth extent in box heights), which an image shows without knowing the object's distance."""
    near, far = depth_ranges.unbind(1)
    return torch.log(focal_lengths * (far - near) / ((far + near) / 2 * (boxes[:, 3] - boxes[:, 1])))


def decode_extent(log_extents: Tensor, boxes: Tensor, focal_lengths: Tensor, centres: Tensor) -> Tensor:
    """Undo that, giving depth ranges (R, 2) around the depths `centres` (R,), always in front of the camera."""
    extents = log_extents.clamp(-2 * _MOST_LOG_EXTENT, _MOST_LOG_EXTENT).exp() * (boxes[:, 3] - boxes[:, 1])
    half = (extents / (2 * focal_lengths)).clamp(1e-5, 1 - 1 / _DEPTH_RATIO)
    return centres[:, None] * torch.stack([1 - half, 1 + half], 1)
