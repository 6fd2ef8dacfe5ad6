"""Depth maps, views and reprojection. Frame: x right, y down, z away; the object turns about (0, 0, 1).

Maps are (B, C, S, S), except depth, which is (B, S, S). A view is (rx, ry, rz in radians, tx, ty, tz).
"""

from typing import NamedTuple

import torch
from kornia.geometry import (
    depth_to_3d_v2,
    project_points,
    quaternion_from_euler,
    quaternion_to_rotation_matrix,
    remap,
    warp_frame_depth,
)
from kornia.geometry.conversions import convert_affinematrix_to_homography3d
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.cameras import resize_intrinsics, transform_points
from oneview.datamodules.photos.camera import FARTHEST, NEAREST, photo_intrinsics
from oneview.kernels import Hit, rasterize
from oneview.lightning_modules.unsup3d.config import RenderConfig
from oneview.meshes.batch import grid_faces

_LEAST_MARGIN = (FARTHEST - NEAREST) / 2
_SAME_DEPTH = 0.005


class Reprojection(NamedTuple):
    depth: Tensor  # (B, S, S) in the new view
    valid: Tensor  # (B, S, S), where the surface covers the whole pixel
    pixels: Tensor  # (B, S, S, 2), the column and row at which each pixel lies in the canonical maps

    def resample(self, canonical: Tensor) -> Tensor:
        """Return canonical maps (B, C, S, S) in the new view, with 0 where it shows no surface."""
        columns, rows = self.pixels.unbind(3)
        return remap(canonical, columns, rows, align_corners=True) * self.valid[:, None]


def view_matrices(views: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (B, 3, 4) maps P -> Rz Ry Rx (P - pivot) + pivot + t of views (B, 6), and their inverses."""
    angles, translation = views.split(3, 1)
    rotation = quaternion_to_rotation_matrix(torch.stack(quaternion_from_euler(*angles.unbind(1)), 1))
    pivot = F.pad(torch.ones_like(views[:, :1]), (2, 0))
    shift = (translation + pivot - rotation[:, :, 2])[..., None]  # the last column is R times the pivot
    inverse_shift = -(rotation * shift).sum(1)[..., None]
    return torch.cat([rotation, shift], 2), torch.cat([rotation.mT, inverse_shift], 2)


class Camera(nn.Module):
    def __init__(self, size: int, config: RenderConfig, max_depth_shift: float = 0) -> None:
        super().__init__()
        self.size = size
        self.config = config
        margin = max(_LEAST_MARGIN, max_depth_shift)  # a view moves the surface out of the canonical range
        self.nearest = NEAREST - margin
        self.farthest = FARTHEST + margin
        intrinsics = photo_intrinsics(size)
        self.intrinsics = nn.Buffer(intrinsics, persistent=False)
        steps = torch.arange(float(size))
        pixels = torch.cartesian_prod(torch.ones(1), steps, steps).flip(1).view(size, size, 3)  # column, row, 1
        self.rays = nn.Buffer(pixels @ intrinsics.inverse().T, persistent=False)
        self.faces = nn.Buffer(grid_faces(size, size), persistent=False)

    def points(self, depth: Tensor) -> Tensor:
        """Return each pixel's point, (B, S, S, 3)."""
        return depth_to_3d_v2(depth, self.intrinsics, xyz_grid=self.rays)

    def moved_points(self, depth: Tensor, matrices: Tensor) -> Tensor:
        """Return the points after the (B, 3, 4) maps, as (B, S x S, 3)."""
        return transform_points(self.points(depth).flatten(1, 2), matrices)

    def moved_pixels(self, depth: Tensor, matrices: Tensor) -> Tensor:
        """Return (B, S, S, 2): the column and row at which each pixel is seen once its point has moved."""
        points = self.moved_points(depth, matrices)
        return project_points(points, self.intrinsics).view(-1, self.size, self.size, 2)

    def normals(self, depth: Tensor) -> Tensor:
        """Return (B, 3, S, S) normals that point away from the camera. The outer ring's are (0, 0, 1).

        They are the paper's central differences. kornia's come from a Sobel filter, which would change the scores.
        """
        points = depth[:, None] * self.rays.permute(2, 0, 1).contiguous()
        ux, uy, uz = (points[..., 1:-1, 2:] - points[..., 1:-1, :-2]).unbind(1)  # rightwards
        vx, vy, vz = (points[..., 2:, 1:-1] - points[..., :-2, 1:-1]).unbind(1)  # downwards
        x = uy * vz - uz * vy
        y = uz * vx - ux * vz
        z = ux * vy - uy * vx
        scale = (x * x + y * y + z * z + 1e-24).rsqrt()
        ring = (1, 1, 1, 1)
        return torch.stack([F.pad(x * scale, ring), F.pad(y * scale, ring), F.pad(z * scale, ring, value=1)], 1)

    def draw(self, depth: Tensor, matrices: Tensor, side: int, offset: float = 0) -> Hit:
        """Rasterize the moved surface into a side x side image. `offset` shifts the sampled points, in pixels."""
        intrinsics = self.intrinsics.clone()
        intrinsics[:2, 2] -= offset
        intrinsics = resize_intrinsics(intrinsics, (self.size, self.size), (side, side))
        vertices = self.moved_points(depth, matrices)
        return rasterize(vertices, self.faces, intrinsics, (side, side), check=False)  # a NaN shows in the loss

    def reproject(self, depth: Tensor, views: Tensor) -> Reprojection:
        """Show the canonical surface in the views.

        Only depth is rasterized. Colour is then pulled from the canonical view, which gives smoother gradients.
        """
        forward, inverse = view_matrices(views)
        samples = self.config.samples
        hit = self.draw(depth, forward, self.size * samples, offset=0.5 if self.config.authors_offset else 0)
        covered = hit.mask
        seen = hit.depth
        if samples > 1:
            covered = F.avg_pool2d(covered.float(), samples) > 0.999
            seen = F.avg_pool2d(seen, samples)
        valid = covered & (seen < self.farthest)
        seen = torch.where(valid, seen.clamp(min=self.nearest), self.farthest)
        return Reprojection(seen, valid, self.moved_pixels(seen, inverse))

    def pull_back(self, image: Tensor, depth: Tensor, views: Tensor) -> Tensor:
        """Return each image in the canonical view. What is hidden takes the colour of what hides it."""
        forward = convert_affinematrix_to_homography3d(view_matrices(views)[0])
        depth = depth.expand(len(image), -1, -1)[:, None]
        return warp_frame_depth(image, depth, forward, self.intrinsics.expand(len(image), -1, -1))

    def visible(self, depth: Tensor, views: Tensor) -> Tensor:
        """Return (B, S, S): whether the views show each canonical pixel."""
        forward, _ = view_matrices(views)
        moved_depth = self.moved_points(depth, forward)[..., 2].view_as(depth)
        nearest_depth = self.pull_back(self.draw(depth, forward, self.size).depth[:, None], depth, views)[:, 0]
        return (moved_depth - nearest_depth).abs() < _SAME_DEPTH
