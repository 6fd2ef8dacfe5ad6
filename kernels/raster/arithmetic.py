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
CROSSING = -1  # the code of two pixels between which surfaces pass through each other
MOST_STEPS = 256  # faces that a surface is followed across, from one pixel to the next


def project(k: Any, x: Any, y: Any, z: Any) -> Any:
    """Return K p for the point p = (x, y, z). `k` holds the six numbers in the first two rows of K."""
    return k[0] * x + k[1] * y + k[2] * z, k[3] * x + k[4] * y + k[5] * z, z


def project_backward(k: Any, grad_x: Any, grad_y: Any, grad_z: Any) -> Any:
    """Return the gradient for p, given the gradient for K p."""
    return k[0] * grad_x + k[3] * grad_y, k[1] * grad_x + k[4] * grad_y, k[2] * grad_x + k[5] * grad_y + grad_z


def corner_weights(a: Any, b: Any, c: Any, u: Any, v: Any) -> Any:
    """Weigh the projected corners `a`, `b` and `c` at pixel (u, v). Inside the triangle, the weights have one sign.

    Returns:
        The three weights, their sum, and the weighted sum of the corners' depths. Dividing by the sum of the weights
        gives the barycentrics and the depth.
    """
    ax, bx, cx = a[0] - u * a[2], b[0] - u * b[2], c[0] - u * c[2]
    ay, by, cy = a[1] - v * a[2], b[1] - v * b[2], c[1] - v * c[2]
    wa = bx * cy - by * cx
    wb = cx * ay - cy * ax
    wc = ax * by - ay * bx
    return wa, wb, wc, wa + wb + wc, wa * a[2] + wb * b[2] + wc * c[2]


def hit_gradient(a: Any, b: Any, c: Any, u: Any, v: Any, grad_depth: Any, grad_barycentrics: Any) -> Any:
    """Return the gradient for the projected point that pixel (u, v) sees, times the sum of the corners' weights.

    This covers the change of the barycentrics as the point moves. The caller divides by the sum, adds `grad_depth`
    to z, and shares the result among the corners by their barycentrics.
    """
    # Edges from a, and not corners, are sheared, because a small triangle's corners differ only in their last digits.
    bz = b[2] - a[2]
    cz = c[2] - a[2]
    bx, by = b[0] - a[0] - u * bz, b[1] - a[1] - v * bz
    cx, cy = c[0] - a[0] - u * cz, c[1] - a[1] - v * cz
    grad_b = grad_barycentrics[1] - grad_barycentrics[0] + grad_depth * bz
    grad_c = grad_barycentrics[2] - grad_barycentrics[0] + grad_depth * cz
    grad_x = grad_c * by - grad_b * cy
    grad_y = grad_b * cx - grad_c * bx
    return grad_x, grad_y, -u * grad_x - v * grad_y


def orientation(a: Any, b: Any, c: Any) -> Any:
    """Return the determinant of three projected corners. Its sign says on which side of the line bc the corner a is.

    It is also the sign of `corner_weights` inside the triangle.
    """
    bx, by, bz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    cx, cy, cz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
    return a[0] * (by * cz - bz * cy) + a[1] * (bz * cx - bx * cz) + a[2] * (bx * cy - by * cx)


def edge_slopes(a: Any, b: Any) -> Any:
    """Return the direction (u, v) in the image that is square to the edge between two projected corners."""
    x, y, z = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    return a[1] * z - a[2] * y, a[2] * x - a[0] * z
