"""Texture sampling, and meshes that carry their own colours."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels import Hit
from oneview.kernels.support.devices import tensor_like
from oneview.kernels.support.precision import working_dtype
from oneview.meshes.align import weighted_row_sum


class TexturedMesh(NamedTuple):
    """A triangle mesh with its paint. A place's colour is its `colors` times its face's texture, if that has one."""

    vertices: Tensor  # (V, 3)
    faces: Tensor  # (F, 3)
    uv: Tensor  # (F, 3, 2) at each corner, with v up
    colors: Tensor  # (F, 3, 3) from 0 to 1, at each corner: those of the vertices and the materials
    texture_index: Tensor  # (F,) into `textures`, or -1
    textures: list[Tensor]  # each (H, W, 3) from 0 to 1

    def albedo(self, hit: Hit) -> Tensor:
        """Return the unlit colours (B, H, W, 3) of a `hit` of this mesh, which are 0 where it is empty."""
        colors, uv = hit.interpolate(
            torch.cat([self.colors, self.uv], 2)[None].expand(len(hit.depth), -1, -1, -1)
        ).split([3, 2], 3)
        texture_index = self.texture_index[hit.face_index].where(hit.mask, -1)
        for number in texture_index[texture_index >= 0].unique().tolist():
            textured = colors * sample_texture(self.textures[number], uv, mipmap=True)
            colors = textured.where((texture_index == number)[..., None], colors)
        return colors


def sample_texture(
    texture: Tensor, uv: Tensor, *, mipmap: bool = False, wrap: Literal["repeat", "clamp"] = "repeat"
) -> Tensor:
    """Read a texture bilinearly at each pixel's coordinates.

    Args:
        texture: (h, w, C) for all images, or (B, h, w, C).
        uv: (B, H, W, 2). (0, 0) is the texture's bottom-left corner and (1, 1) its top-right one, as in OBJ files.
        mipmap: Whether a pixel that spans many texels averages them, which stops a distant texture from shimmering.
            The span is measured to the neighbouring pixels, and has no gradient.
        wrap: Whether the texture repeats beyond its edges, or its border continues.

    Returns:
        (B, H, W, C), with gradients for the texture and for `uv`.
    """
    if uv.ndim != 4 or uv.shape[3] != 2:
        raise InputError(f"uv must be (B, H, W, 2), got {tuple(uv.shape)}")
    if texture.shape[:-3] not in ((), (len(uv),)) or texture.ndim < 3 or texture.numel() == 0:
        raise InputError(f"texture must be (h, w, C) or ({len(uv)}, h, w, C), got {tuple(texture.shape)}")
    if wrap not in ("repeat", "clamp"):
        raise InputError(f"wrap must be 'repeat' or 'clamp', got {wrap!r}")
    dtype = working_dtype(texture, uv)
    uv = uv.to(dtype)
    levels = [texture.to(dtype).reshape(-1, *texture.shape[-3:])]
    while mipmap and max(levels[-1].shape[1:3]) > 1:
        levels.append(_halved(levels[-1]))

    # Each pixel reads one level, or blends two. Pixels are the last axis, which gives PyTorch long inner loops.
    if len(levels) > 1:
        detail = _level_of_detail(uv.detach(), levels[0].shape[1:3]).flatten().clamp(max=len(levels) - 1)
        finer = detail.floor().clamp(max=len(levels) - 2)
        level = torch.stack([finer, finer + 1]).long()  # (L, pixels)
        shares = torch.stack([finer + 1 - detail, detail - finer])
    else:
        shares = uv.new_ones(1, 1)
        level = torch.zeros_like(shares, dtype=torch.int64)

    sizes = tensor_like([maps.shape[1:3] for maps in levels], level)
    heights, widths = sizes.T
    areas = heights * widths
    u, v = uv.flatten(0, 2).T
    rows, row_weights = _two_texels(1 - v, heights[level], wrap)  # each (2, L, pixels)
    columns, column_weights = _two_texels(u, widths[level], wrap)
    first_texels = (areas.cumsum(0) - areas)[level]
    if len(levels[0]) > 1:
        image = torch.arange(len(uv), device=uv.device).repeat_interleave(uv.shape[1] * uv.shape[2])
        first_texels = first_texels + image * areas.sum()
    texels = (first_texels + rows * widths[level])[:, None] + columns  # (2, 2, L, pixels)
    weights = (shares * row_weights)[:, None] * column_weights

    table = torch.cat([maps.flatten(1, 2) for maps in levels], 1).flatten(0, 1)
    colors = weighted_row_sum(table, texels.flatten(0, 2).T.contiguous(), weights.flatten(0, 2).T.contiguous())
    return colors.unflatten(0, uv.shape[:3])


def _halved(maps: Tensor) -> Tensor:
    """Average (B, h, w, C) down to half its height and width."""
    size = [max(side // 2, 1) for side in maps.shape[1:3]]
    return F.interpolate(maps.permute(0, 3, 1, 2), size, mode="area").permute(0, 2, 3, 1)


def _level_of_detail(uv: Tensor, size: torch.Size) -> Tensor:
    """Return (B, H, W): log2 of how many texels a pixel spans, from 0.

    Of its two neighbours along an axis, the nearer in the texture is taken, as the other may lie across a seam.
    A neighbour at exactly (0, 0), which is what `Hit.interpolate` gives for an empty pixel, does not count.
    """
    uv = uv.where((uv != 0).any(3, keepdim=True), torch.nan)
    texels = (uv * tensor_like([size[1], size[0]], uv)).movedim(3, 0)
    spans = []
    for axis in (1, 2):
        squares = texels.diff(dim=axis + 1).square().sum(0)
        beyond = squares.new_full((*squares.shape[:axis], 1, *squares.shape[axis + 1 :]), torch.inf)
        spans.append(torch.cat([beyond, squares], axis).fmin(torch.cat([squares, beyond], axis)))
    return torch.stack(spans).nan_to_num(0, 0).amax(0).clamp(min=1).log2() / 2


def _two_texels(position: Tensor, sides: Tensor, wrap: str) -> tuple[Tensor, Tensor]:
    """Return the texels on either side of a `position` from 0 to 1 along an axis, and their weights."""
    position = position - position.detach().floor() if wrap == "repeat" else position.clamp(0, 1)
    coordinates = position * sides - 0.5
    lower = coordinates.detach().nan_to_num().floor()
    texels = torch.stack([lower, lower + 1]).long()
    texels = texels % sides if wrap == "repeat" else texels.clamp(min=0).minimum(sides - 1)
    return texels, torch.stack([lower + 1 - coordinates, coordinates - lower])
