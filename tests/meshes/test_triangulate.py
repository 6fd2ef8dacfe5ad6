import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from oneview.meshes.formats.common import Polygons
from oneview.meshes.triangulate import triangulate

# Anticlockwise outlines, with their areas.
OUTLINES = {
    "dart": ([(0, 0), (2, 1), (4, 0), (2, 3)], 4),
    "U": ([(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)], 7),
    "bridged hole": ([(0, 0), (1, 1), (1, 2), (2, 2), (2, 1), (1, 1), (0, 0), (3, 0), (3, 3), (0, 3)], 8),
    "repeated corner": ([(0, 0), (2, 0), (2, 0), (2, 1), (1, 1), (1, 1), (1, 2), (0, 2)], 3),
    "corners on edges": ([(0, 0), (1, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 1)], 3),
}


def separate_polygons(*outlines):
    vertices = np.concatenate(outlines).astype(float)
    vertices = np.pad(vertices, [(0, 0), (0, 3 - vertices.shape[1])])
    return Polygons(vertices, np.arange(len(vertices)), np.array([len(outline) for outline in outlines]))


def areas(polygons):
    a, b, c = polygons.vertices[triangulate(polygons).T]
    return np.cross(b - a, c - a) / 2


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("name", OUTLINES)
def test_concave_polygons_keep_their_area_and_winding_from_any_corner_in_any_plane(name, direction):
    outline, area = OUTLINES[name]
    turns = [*Rotation.create_group("O").as_matrix(), *Rotation.random(8, 0).as_matrix()]
    for first_corner in range(len(outline)):
        flat = separate_polygons(np.roll(outline[::direction], first_corner, axis=0))
        for turn in turns:
            signed_areas = areas(flat._replace(vertices=flat.vertices @ turn.T)) @ turn[:, 2] * direction
            assert signed_areas.min() > -1e-9
            assert signed_areas.sum() == pytest.approx(area)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1e-2, 5_400_000)])
def test_size_and_place_do_not_matter(scale, shift):
    outline, area = OUTLINES["U"]
    polygons = separate_polygons(np.array(outline) * scale + shift)
    assert np.abs(areas(polygons)).sum() / scale**2 == pytest.approx(area)


def test_a_bent_polygon_keeps_its_notch():
    outline, area = OUTLINES["U"]
    seen_from_above = areas(separate_polygons([(x, y, 0.1 * (x - 1.5) ** 2) for x, y in outline]))[:, 2]
    assert np.abs(seen_from_above).sum() == pytest.approx(area)


def test_convex_polygons_are_fanned_and_all_stay_in_order():
    square = [(0, 0), (1, 0), (1, 1), (0, 1)]
    house = [(0, 0), (2, 0), (2, 2), (1, 3), (0, 2)]
    edge = [(0, 0), (1, 1)]
    concave, _ = OUTLINES["repeated corner"]
    triangles = triangulate(separate_polygons(square, edge, concave[3:] + concave[:3], house, square[:3]))
    assert triangles[:2].tolist() == [[0, 1, 2], [0, 2, 3]]
    assert set(triangles[2:-4].ravel()) <= set(range(6, 14))
    assert triangles[-4:].tolist() == [[14, 15, 16], [14, 16, 17], [14, 17, 18], [19, 20, 21]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "outline",
    [[(1, 1)] * 5, [(0, 0), (3, 0), (1, 0), (4, 0), (2, 0)], [(0, 0), (3, 2), (3, 0), (0, 1)]],
    ids=["point", "line", "bow tie"],
)
def test_polygons_without_an_inside_keep_their_fan(outline):
    fan = [[0, corner, corner + 1] for corner in range(1, len(outline) - 1)]
    assert triangulate(separate_polygons(outline)).tolist() == fan


def test_only_concave_polygons_are_limited_in_size():
    angles = np.linspace(0, 2 * np.pi, 60_000, endpoint=False)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    assert len(triangulate(separate_polygons(circle))) == 59_998
    circle[::2] /= 2
    with pytest.raises(ValueError, match="over 50,000 corners"):
        triangulate(separate_polygons(circle))
