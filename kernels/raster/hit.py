"""What `rasterize` returns, and the images that are made from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from oneview.errors import InputError
from oneview.kernels.raster.antialias import antialias
from oneview.kernels.raster.corners import corner_indices
from oneview.kernels.support.devices import tensor_like
from oneview.kernels.support.packing import pack
from oneview.kernels.support.precision import working_dtype


@dataclass(frozen=True)
class Hit:
    """What each pixel sees."""

    face_index: Tensor  # (B, H, W), counted within each mesh; -1 where empty
    depth: Tensor  # (B, H, W), camera z; 0 where empty
    barycentrics: Tensor  # (B, H, W, 3), perspective-correct; 0 where empty
    # What was drawn.
    faces: Tensor  # (F, 3), packed
    spans: Tensor  # (B, 4): each mesh's first vertex, stop vertex, first face and stop face
    vertex_counts: tuple[int, ...]
    face_counts: tuple[int, ...]
    vertices: Tensor  # (V, 3), packed
    intrinsics: Tensor  # (B, 3, 3)

    @property
    def mask(self) -> Tensor:
        """(B, H, W), true where a pixel sees a face."""
        return self.face_index >= 0

    def interpolate(self, attributes: Tensor | Sequence[Tensor]) -> Tensor:
        """Blend values at the vertices, or at each face's corners, by each pixel's barycentrics.

        Args:
            attributes: For vertices, (B, V, C), (V, C) for all meshes, or a list of (V_i, C). For corners,
                (B, F, 3, C), (F, 3, C) for all meshes, or a list of (F_i, 3, C). A shape that fits both is the first.

        Returns:
            An image (B, H, W, C), which is 0 where empty.
        """
        find_rows = self._corner_rows if self._is_per_corner(attributes) else self._vertex_rows
        packed, corners = find_rows(attributes)
        packed = packed.to(working_dtype(packed, self.depth))
        packed = F.pad(packed, (0, 0, 0, 1))  # a row of zeros for the empty pixels

        if packed.requires_grad or self.barycentrics.requires_grad:
            at_corners = packed.index_select(0, corners.flatten()).unflatten(0, corners.shape)  # (3, B, H, W, C)
            return (at_corners * self.barycentrics.movedim(-1, 0)[..., None]).sum(0)
        # An embedding bag is far faster, but its gradient is not.
        bags = corners.flatten(1).T.contiguous()  # (pixels, 3)
        weights = self.barycentrics.reshape(-1, 3).to(packed.dtype)
        return F.embedding_bag(bags, packed, per_sample_weights=weights, mode="sum").unflatten(0, self.depth.shape)

    def antialias(self, image: Tensor) -> Tensor:
        """Blend an image across silhouettes, occlusions and crossings, by how much of a pixel each side covers.

        This is what lets an edge move under gradient descent. On a GPU it waits for the device.

        Args:
            image: (B, H, W, C), with its background already in place. For a silhouette, `mask[..., None]`.

        Returns:
            An image (B, H, W, C), with gradients for `image`, the vertices and the intrinsics.
        """
        if image.ndim != 4 or image.shape[:3] != self.depth.shape:
            raise InputError(
                f"image must be (B, H, W, C), starting {tuple(self.depth.shape)}, got {tuple(image.shape)}"
            )
        image = image.to(working_dtype(image, self.depth))
        return antialias(image, (self.vertices, self.faces, self.spans, self.intrinsics), self.face_index)

    def _is_per_corner(self, attributes: Tensor | Sequence[Tensor]) -> bool:
        if not isinstance(attributes, Tensor):
            return len(attributes) > 0 and attributes[0].ndim == 3
        if attributes.ndim != 3:
            return attributes.ndim == 4
        rows, columns, _ = attributes.shape
        return columns == 3 and self.vertex_counts != (columns,) * rows

    def _vertex_rows(self, attributes: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the values as a table (rows, C), and each pixel's three rows (3, B, H, W): past its end if empty."""
        if isinstance(attributes, Tensor) and attributes.ndim == 2:
            attributes = attributes.expand(len(self.vertex_counts), -1, -1)
        packed, counts = pack(attributes, "attributes")
        if counts != self.vertex_counts:
            raise InputError(f"attributes must have a row for each vertex, {self.vertex_counts}, got {counts}")
        return packed, corner_indices(self.faces, self.spans, self.face_index, empty=len(packed))

    def _corner_rows(self, attributes: Tensor | Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Do what `_vertex_rows` does, for values at the corners."""
        is_shared = isinstance(attributes, Tensor) and attributes.ndim == 3
        by_mesh = [attributes] * len(self.face_counts) if isinstance(attributes, Tensor) and is_shared else attributes
        shapes = [tuple(values.shape) for values in by_mesh]
        if [shape[:-1] for shape in shapes] != [(count, 3) for count in self.face_counts]:
            raise InputError(f"attributes must have 3 rows for each face, {self.face_counts}, got the shapes {shapes}")
        packed = (by_mesh[0] if is_shared else torch.cat(list(by_mesh))).flatten(0, 1)
        counts = tensor_like(self.face_counts, self.face_index)
        first_faces = torch.zeros_like(counts) if is_shared else counts.cumsum(0) - counts
        first_rows = 3 * (self.face_index + first_faces[:, None, None])
        return packed, torch.stack([first_rows, first_rows + 1, first_rows + 2]).where(self.mask, len(packed))
