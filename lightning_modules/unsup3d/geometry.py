"""Depth maps, views and reprojection. Frame: x right, y down, z away; the object turns about (0, 0, 1).

Maps are (B, C, S, S), except depth, which is (B, S, S). A view is (rx, ry, rz in radians, tx, ty, tz).
"""

from typing import NamedTuple

import torch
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
    grid: Tensor  # (B, S, S, 2), where each pixel lies in the canonical maps; -1 and 1 are the outer pixels' centres

    def resample(self, canonical: Tensor) -> Tensor:
        return F.grid_sample(canonical, self.grid, align_corners=True) * self.valid[:, None]


def view_matrices(views: Tensor) -> tuple[Tensor, Tensor]:
    """The (B, 3, 4) map P -> Rz Ry Rx (P - pivot) + pivot + t, and its inverse."""
    (sx, sy, sz), (cx, cy, cz) = views[:, :3].sin().T, views[:, :3].cos().T
    rows = [
        [cz * cy, cz * sy * sx - sz * cx, cz * sy * cx + sz * sx],
        [sz * cy, sz * sy * sx + cz * cx, sz * sy * cx - cz * sx],
        [-sy, cy * sx, cy * cx],
    ]
    turn = torch.stack([torch.stack(row, 1) for row in rows], 1)
    shift = (views[:, 3:] + F.pad(torch.ones_like(views[:, :1]), (2, 0)) - turn[:, :, 2])[..., None]
    return torch.cat([turn, shift], 2), torch.cat([turn.mT, -(turn * shift).sum(1)[..., None]], 2)


class Camera(nn.Module):
    intrinsics: Tensor
    rays: Tensor  # (S, S, 3), with z = 1
    faces: Tensor

    def __init__(self, size: int, config: RenderConfig, max_depth_shift: float = 0) -> None:
        super().__init__()
        self.size, self.config = size, config
        margin = max(_LEAST_MARGIN, max_depth_shift)  # a view moves the surface out of the canonical range
        self.nearest, self.farthest = NEAREST - margin, FARTHEST + margin
        intrinsics, steps = photo_intrinsics(size), torch.arange(float(size))
        pixels = torch.cartesian_prod(torch.ones(1), steps, steps).flip(1).view(size, size, 3)
        buffers = {"intrinsics": intrinsics, "rays": pixels @ intrinsics.inverse().T, "faces": grid_faces(size, size)}
        for name, value in buffers.items():
            self.register_buffer(name, value, persistent=False)

    def points(self, depth: Tensor) -> Tensor:
        """(B, S, S, 3)."""
        return depth[..., None] * self.rays

    def normals(self, depth: Tensor) -> Tensor:
        """(B, 3, S, S) by central differences. They point away from the camera, and the outer ring's are (0, 0, 1)."""
        points = depth[:, None] * self.rays.permute(2, 0, 1).contiguous()
        ux, uy, uz = (points[..., 1:-1, 2:] - points[..., 1:-1, :-2]).unbind(1)
        vx, vy, vz = (points[..., 2:, 1:-1] - points[..., :-2, 1:-1]).unbind(1)
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        scale = (x * x + y * y + z * z + 1e-24).rsqrt()
        return torch.stack([F.pad(axis * scale, (1, 1, 1, 1), value=v) for axis, v in ((x, 0), (y, 0), (z, 1))], 1)

    def draw(self, depth: Tensor, forward: Tensor, side: int, offset: float = 0) -> Hit:
        """The surface, moved by the matrices `forward`, in a side x side image. `offset` shifts the sampled points."""
        intrinsics = self.intrinsics.clone()
        intrinsics[:2, 2] -= offset
        intrinsics = resize_intrinsics(intrinsics, (self.size, self.size), (side, side))
        vertices = transform_points(self.points(depth).flatten(1, 2), forward)
        return rasterize(vertices, self.faces, intrinsics, (side, side), check=False)  # a NaN shows in the loss

    def moved_grid(self, depth: Tensor, matrices: Tensor) -> Tensor:
        """(B, S, S, 2): where each pixel is seen once its point has moved."""
        points = transform_points(self.points(depth).flatten(1, 2), matrices)
        return (points[..., :2] / (points[..., 2:] * self.rays[-1, -1, 0])).view(-1, self.size, self.size, 2)

    def pull_back(self, image: Tensor, depth: Tensor, views: Tensor) -> Tensor:
        """Each image in the canonical view. What is hidden takes the colour of what hides it."""
        grid = self.moved_grid(depth.expand(len(image), -1, -1), view_matrices(views)[0])
        return F.grid_sample(image, grid, align_corners=True)

    def visible(self, depth: Tensor, views: Tensor) -> Tensor:
        """(B, S, S): the canonical pixels that the views show."""
        forward = view_matrices(views)[0]
        own = transform_points(self.points(depth).flatten(1, 2), forward)[..., 2].view_as(depth)
        front = self.pull_back(self.draw(depth, forward, self.size).depth[:, None], depth, views)[:, 0]
        return (own - front).abs() < _SAME_DEPTH

    def reproject(self, depth: Tensor, views: Tensor) -> Reprojection:
        """Only depth is rasterized. Colour is then pulled from the canonical view, which gives smoother gradients."""
        (forward, inverse), samples = view_matrices(views), self.config.samples
        hit = self.draw(depth, forward, self.size * samples, offset=0.5 * self.config.authors_offset)
        covered, seen = hit.mask, hit.depth
        if samples > 1:
            covered, seen = F.avg_pool2d(covered.float(), samples) > 0.999, F.avg_pool2d(seen, samples)
        valid = covered & (seen < self.farthest)
        seen = seen.clamp(min=self.nearest).where(valid, self.farthest)
        return Reprojection(seen, valid, self.moved_grid(seen, inverse))
