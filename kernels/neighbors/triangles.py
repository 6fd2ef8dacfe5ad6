"""The nearest point of a triangle, in plain operators, so that Numba and Triton compile the same lines.

A triangle is a + s ab + t ac, with s, t >= 0 and s + t <= 1, and `offset` is the query less a. Its nearest point is
the best of four: the query's projection if that is inside, and the nearest point of each edge. The caller divides,
clamps and compares, which the two backends spell differently. Each candidate is a true point of the triangle, so
rounding on a sliver cannot give a distance that is too short.
"""

from typing import Any


def plane_position(offset: Any, ab: Any, ac: Any) -> Any:
    """Return s and t of the query's projection, both times the third result, which is 0 for a face with no area."""
    nx = ab[1] * ac[2] - ab[2] * ac[1]
    ny = ab[2] * ac[0] - ab[0] * ac[2]
    nz = ab[0] * ac[1] - ab[1] * ac[0]
    qx = ny * offset[2] - nz * offset[1]
    qy = nz * offset[0] - nx * offset[2]
    qz = nx * offset[1] - ny * offset[0]
    s = qx * ac[0] + qy * ac[1] + qz * ac[2]
    minus_t = qx * ab[0] + qy * ab[1] + qz * ab[2]
    return s, -minus_t, nx * nx + ny * ny + nz * nz


def edge_positions(offset: Any, ab: Any, ac: Any) -> Any:
    """Return how far along ab, ac and bc the query lies, each as a numerator and a denominator."""
    bcx, bcy, bcz = ac[0] - ab[0], ac[1] - ab[1], ac[2] - ab[2]
    along_ab = offset[0] * ab[0] + offset[1] * ab[1] + offset[2] * ab[2]
    along_ac = offset[0] * ac[0] + offset[1] * ac[1] + offset[2] * ac[2]
    along_bc = (offset[0] - ab[0]) * bcx + (offset[1] - ab[1]) * bcy + (offset[2] - ab[2]) * bcz
    return (
        (along_ab, ab[0] * ab[0] + ab[1] * ab[1] + ab[2] * ab[2]),
        (along_ac, ac[0] * ac[0] + ac[1] * ac[1] + ac[2] * ac[2]),
        (along_bc, bcx * bcx + bcy * bcy + bcz * bcz),
    )


def squared_distance(offset: Any, ab: Any, ac: Any, s: Any, t: Any) -> Any:
    """Measure from the query to the point (s, t)."""
    x = offset[0] - s * ab[0] - t * ac[0]
    y = offset[1] - s * ab[1] - t * ac[1]
    z = offset[2] - s * ab[2] - t * ac[2]
    return x * x + y * y + z * z
