"""The rasterizer's arithmetic, in plain operators, so that Numba and Triton compile the same lines.

A corner is (X, Y, z) = K p. For pixel (u, v), shearing it to (X - u z, Y - v z) puts the pixel's ray at the origin,
and the three 2D cross products of a sheared triangle are its perspective-correct barycentrics, up to scale. Two
triangles get exactly opposite values on a shared edge, so there are no cracks. Nothing is divided by a corner's z, so
clipping at the near plane is a test on the pixel's depth.
"""

from typing import Any

# Boxes are widened by this many pixels, so that rounding never cuts off a pixel that the exact test accepts.
BOX_SLACK = 2.0**-6
MAX_COORDINATE = 1e12  # of K p, so that a product of three stays finite in float32


def project(k: Any, x: Any, y: Any, z: Any) -> Any:
    """`k` holds the first two rows of the intrinsics."""
    return k[0] * x + k[1] * y + k[2] * z, k[3] * x + k[4] * y + k[5] * z, z


def weigh(a: Any, b: Any, c: Any, u: Any, v: Any) -> Any:
    """The corners' weights, their sum, and the depth times that sum. Inside, the weights all have one sign."""
    ax, bx, cx = a[0] - u * a[2], b[0] - u * b[2], c[0] - u * c[2]
    ay, by, cy = a[1] - v * a[2], b[1] - v * b[2], c[1] - v * c[2]
    wa, wb, wc = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    return wa, wb, wc, wa + wb + wc, wa * a[2] + wb * b[2] + wc * c[2]


def pull(a: Any, b: Any, c: Any, u: Any, v: Any, on_depth: Any, on_weights: Any) -> Any:
    """The gradient for the point that a pixel sees, times the weights' sum. Its corners share it by barycentrics."""
    # Edges, and not corners, are sheared, as a small triangle's corners differ only in their last digits.
    bz, cz = b[2] - a[2], c[2] - a[2]
    bx, by, cx, cy = b[0] - a[0] - u * bz, b[1] - a[1] - v * bz, c[0] - a[0] - u * cz, c[1] - a[1] - v * cz
    on_b, on_c = on_weights[1] - on_weights[0] + on_depth * bz, on_weights[2] - on_weights[0] + on_depth * cz
    x, y = on_c * by - on_b * cy, on_b * cx - on_c * bx
    return x, y, -u * x - v * y


def back_through(k: Any, x: Any, y: Any, z: Any) -> Any:
    """The gradient for p, from that for K p."""
    return k[0] * x + k[3] * y, k[1] * x + k[4] * y, k[2] * x + k[5] * y + z
