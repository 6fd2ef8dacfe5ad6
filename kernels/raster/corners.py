"""From the face at each pixel to its vertices."""

import torch
from torch import Tensor
from torch.nn import functional as F


def corner_indices(faces: Tensor, spans: Tensor, face_index: Tensor, empty: int) -> Tensor:
    """Look up the three vertices of the face at each pixel. The first three arguments are the fields of a `Hit`.

    Returns:
        (3, B, H, W) indices into the whole batch's packed vertices, and `empty` where a pixel has no face.
    """
    first_vertex = spans[:, 0, None, None]
    first_face = spans[:, 2, None, None]
    packed_face = (face_index + first_face).clamp(min=0).flatten()  # (B x H x W,)
    faces = F.pad(faces, (0, 0, 0, 1))  # so that there is a row to read even if there are no faces
    corners = torch.stack([column.index_select(0, packed_face) for column in faces.T])
    corners = corners.unflatten(1, face_index.shape) + first_vertex
    return corners.where(face_index >= 0, empty)
