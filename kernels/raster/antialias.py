"""Antialiasing, which gives edges their gradients.

Between the centres of two neighbouring pixels that see different faces, a kernel follows each surface from face to
face. It finds the edge at which the front one ends or folds back, or else the line at which the two cross. Following
makes this work for triangles that are smaller than a pixel. PyTorch then works out where that line cuts the way between
the centres, and the pixel that it is nearer to takes that much of the other's colour.

An upright line counts only between pixels of a row, and a level one only between those of a column. The kernel gives
each pair a code: 0 for nothing, `CROSSING`, or 1 + 3 x face + corner for the edge that is opposite that corner.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.kernels.raster import cpu_edges
from oneview.kernels.raster.arithmetic import CROSSING
from oneview.kernels.support.devices import kernels_for, tensor_like

Scene = tuple[Tensor, Tensor, Tensor, Tensor]  # vertices, faces, spans and intrinsics, as `op.draw_faces` takes them

_MOST_GIVEN = 0.999  # of a pixel. Just under 1, so that rounding cannot take a mask below 0
# In the ratio of two planes' depths, from pixel to pixel. Below it they only seem to cross, because of rounding.
_LEAST_CHANGE = 1e-5


def antialias(image: Tensor, scene: Scene, face_index: Tensor) -> Tensor:
    """Blend an image (B, H, W, C) across the edges of the scene that `face_index` (B, H, W) was drawn from."""
    _, height, width = face_index.shape
    codes = find_boundaries([tensor.detach() for tensor in scene], face_index).flatten()
    pairs = codes.nonzero()[:, 0]  # (P,), each 2 x its first pixel + its axis
    axis = pairs & 1
    first = pairs >> 1
    second = first + 1 + (width - 1) * axis
    mesh = first // (height * width)
    lines = _lines(scene, mesh, codes[pairs].long(), face_index.flatten(), (first, second))

    # How far past the pair's middle the line lies, from -0.5 to 0.5.
    pixels = torch.stack([first % width, first // width % height, torch.ones_like(first)], 1)
    slope = lines.gather(1, axis[:, None])[:, 0]
    is_cut = slope != 0
    past = -(lines * pixels).sum(1) / slope.where(is_cut, 1) - 0.5
    past = past.where(is_cut, 0).clamp(-0.5, 0.5).to(image.dtype)
    targets = second.where(past > 0, first)

    # A pixel with edges on several sides must not give away more than it has.
    colors = image.flatten(0, 2)
    given = past.new_zeros(len(colors)).index_add_(0, targets, past.detach().abs())[targets]
    first_colors, second_colors = colors.index_select(0, torch.cat([first, second])).unflatten(0, (2, -1))
    changes = (past / (given / _MOST_GIVEN).clamp(min=1))[:, None] * (first_colors - second_colors)
    return colors.index_add(0, targets, changes).view(image.shape)


def _lines(scene: Scene, mesh: Tensor, codes: Tensor, face_index: Tensor, pixels: tuple[Tensor, Tensor]) -> Tensor:
    """Return each pair's line l (P, 3), on which l . (u, v, 1) = 0. It is all zeros for faces that lie flush."""
    is_crossing = codes == CROSSING
    corner = (codes - 1).clamp(min=0)
    ends = (corner[:, None] + tensor_like([1, 2], corner)) % 3
    start, end = _projected(scene, mesh, corner // 3, ends).unbind(1)
    lines = torch.linalg.cross(start, end)

    crossings = is_crossing.nonzero()[:, 0]
    if len(crossings):
        # The inverse depth of a plane is linear in (u, v, 1), and two planes cross where theirs are equal.
        faces = face_index[torch.cat([pixel[crossings] for pixel in pixels])]
        corners = torch.arange(3, device=faces.device).expand(len(faces), 3)
        a, b, c = _projected(scene, mesh[crossings].repeat(2), faces, corners).unbind(1)
        normals = torch.linalg.cross(b - a, c - a)
        first, second = (normals / (normals * a).sum(1, keepdim=True)).chunk(2)
        change = (first - second)[:, :2].norm(dim=1) * a[: len(crossings), 2]
        lines = lines.index_copy(0, crossings, (first - second) * (change > _LEAST_CHANGE)[:, None])
    return lines


def _projected(scene: Scene, mesh: Tensor, face: Tensor, corners: Tensor) -> Tensor:
    """Return K p (P, n, 3) of some `corners` (P, n) of each face, in float64, as small edges lose digits."""
    vertices, faces, spans, intrinsics = scene
    first_vertex, _, first_face, _ = spans[mesh].unbind(1)
    indices = faces.take(3 * (first_face + face)[:, None] + corners) + first_vertex[:, None]
    points = vertices.index_select(0, indices.flatten()).view(*indices.shape, 3).double()
    cameras = F.pad(intrinsics[:, :2].double(), (0, 0, 0, 1)) + tensor_like([[0, 0, 0], [0, 0, 0], [0, 0, 1]], points)
    return points @ cameras.index_select(0, mesh).mT


@torch.library.custom_op("oneview::find_boundaries", mutates_args=(), device_types=("cpu", "cuda"))
def find_boundaries(scene: list[Tensor], face_index: Tensor) -> Tensor:
    """Return the codes (B, H, W, 2) of what divides each pixel from the one to its right, and from the one below."""
    codes = _no_boundaries(scene, face_index)
    if codes.numel() and scene[1].numel():
        with kernels_for(face_index, cpu_edges) as kernels:
            kernels.find_boundaries(tuple(tensor.contiguous() for tensor in scene), face_index.contiguous(), codes)
    return codes


def _no_boundaries(scene: list[Tensor], face_index: Tensor) -> Tensor:
    return face_index.new_zeros(*face_index.shape, 2, dtype=torch.int32)


find_boundaries.register_fake(_no_boundaries)
