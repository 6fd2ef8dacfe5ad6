"""The page of `oneview predict`. It works offline, beside the pictures that it shows."""

import base64
import io
import zipfile
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import trimesh

from oneview.pages import write_page

_MOST_SHOWN = 100


def write_gallery(page: Path, sources: Mapping[Path, str], patterns: Sequence[str]) -> None:
    """Write a row for each folder of results. A folder of a video's frames is shown by its first.

    Args:
        sources: the name of the file that each folder's results are of.
        patterns: the names of the pictures and GLB meshes to show from each.
    """
    rows = []
    meshes: list[str] = []  # browsers do not let a page read files, so it must hold the meshes itself
    for folder, source in islice(sources.items(), _MOST_SHOWN):
        shown = min((path for path in folder.iterdir() if path.is_dir()), default=folder)
        files = [path for pattern in patterns for path in sorted(shown.glob(pattern))]
        pictures = [
            {"url": quote(path.relative_to(page.parent).as_posix(), errors="surrogateescape"), "caption": path.stem}
            for path in files
            if path.suffix != ".glb"
        ]
        first_mesh = len(meshes)
        meshes += [_framed(path) for path in files if path.suffix == ".glb"]
        title = source if Path(source).stem == folder.name else f"{source} ({folder.name})"
        rows.append({"title": title, "pictures": pictures, "meshes": range(first_mesh, len(meshes))})
    values = {"rows": rows, "meshes": meshes, "viewer": _viewer() if meshes else ""}
    write_page(page, Path(__file__).with_suffix(".html"), **values, not_shown=len(sources) - len(rows))


def _framed(path: Path) -> str:
    """Return a GLB in base 64, with a camera a little to one side of the photo's."""
    scene = trimesh.load_scene(path)
    for mesh in scene.geometry.values():
        if mesh.visual.kind != "texture":  # glTF's default material is a one-sided metal
            blue = trimesh.visual.material.PBRMaterial(
                baseColorFactor=[50, 105, 145], metallicFactor=0, doubleSided=True
            )
            mesh.visual = trimesh.visual.TextureVisuals(material=blue)
    scene.set_camera(angles=(-0.15, 0.4, 0), distance=1.9 * scene.scale, fov=(35, 35))
    return base64.b64encode(scene.export(file_type="glb")).decode()


def _viewer() -> str:
    """Return trimesh's page with three.js in it, and a place for the mesh."""
    with zipfile.ZipFile(io.BytesIO(trimesh.resources.get_bytes("templates/viewer.zip"))) as archive:
        return archive.read("viewer.html.template").decode()
