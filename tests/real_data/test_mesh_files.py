"""Real furniture and ModelNet files, from ONEVIEW_SAMPLES."""

import os
from pathlib import Path

import numpy as np
import pytest
import trimesh

from oneview.meshes.files import read_mesh

pytestmark = pytest.mark.skipif("ONEVIEW_SAMPLES" not in os.environ, reason="ONEVIEW_SAMPLES is not set")
ROOT = Path(os.environ.get("ONEVIEW_SAMPLES", ""), "data")


def newell_areas(path):
    """The area vector of each polygon of an OBJ file, found without cutting it into triangles."""
    vertices = []
    areas = []
    for line in path.read_text("latin-1").splitlines():
        kind, *values = line.split() or [""]
        if kind == "v":
            vertices.append([float(value) for value in values[:3]])
        elif kind == "f":
            indices = [int(value.split("/")[0]) for value in values]
            outline = np.array([vertices[index - 1 if index > 0 else index] for index in indices])
            areas.append(np.cross(outline, np.roll(outline, -1, axis=0)).sum(axis=0) / 2)
    return np.array(areas)


def test_furniture_has_the_area_and_winding_of_its_polygons():
    paths = sorted((ROOT / "furniture").glob("*.obj"))
    assert paths
    for path in paths:
        vertices, faces = read_mesh(path)
        a, b, c = vertices.double().numpy()[faces.numpy().T]
        areas = np.cross(b - a, c - a) / 2
        expected = newell_areas(path)
        total = np.linalg.norm(expected, axis=1).sum()
        # A bent polygon is a little larger than its Newell area.
        assert np.linalg.norm(areas, axis=1).sum() == pytest.approx(total, rel=0.005), path
        assert areas.sum(axis=0) == pytest.approx(expected.sum(axis=0), abs=1e-6 * total), path


@pytest.mark.parametrize("pattern", ["modelnet10/**/*.off", "pix3d_sample/**/*.obj"])
def test_triangles_are_those_that_trimesh_reads(pattern):
    paths = sorted(ROOT.glob(pattern))
    assert paths
    for path in paths:
        vertices, faces = read_mesh(path)
        expected = trimesh.load_mesh(path, process=False, skip_materials=True).triangles
        assert np.array_equal(vertices[faces].numpy(), expected.astype(np.float32)), path
