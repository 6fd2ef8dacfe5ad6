"""The page of `oneview predict`. It works offline, beside the pictures that it shows."""

import base64
import io
import json
import zipfile
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import quote

import trimesh

from oneview.files import write_text

_MOST_SHOWN = 100


def write_gallery(page: Path, folders: Sequence[Path], names: Sequence[str]) -> None:
    """A row of each folder's files with these names. A folder of a video's frames is shown by its first."""
    rows, meshes = [], list[str]()
    for folder in folders[:_MOST_SHOWN]:
        own, parts = min((path for path in folder.iterdir() if path.is_dir()), default=folder), []
        for path in (path for name in names for path in sorted(own.glob(name))):
            if path.suffix == ".glb":  # browsers do not let a page read files, so it must hold the meshes itself
                parts.append(f'<button data-mesh="{len(meshes)}">Orbit in 3D</button>')
                meshes.append(_framed(path))
            else:
                source, caption = (
                    quote(path.relative_to(page.parent).as_posix(), errors="surrogateescape"),
                    escape(path.stem),
                )
                parts.append(
                    f'<figure><img loading="lazy" alt="" src="./{source}"><figcaption>{caption}</figcaption></figure>'
                )
        rows.append(f"<section><h2>{escape(folder.name)}</h2>{''.join(parts)}</section>")
    if len(folders) > _MOST_SHOWN:
        rows.append(f"<p>The other {len(folders) - _MOST_SHOWN:,} results are in the folders beside this page.</p>")
    data = json.dumps({"viewer": _viewer() if meshes else "", "meshes": meshes}).replace("<", r"\u003c")
    text = Template(Path(__file__).with_suffix(".html").read_text("utf-8")).safe_substitute(
        rows="\n".join(rows), data=data
    )
    write_text(page, text.encode(errors="replace").decode())


def _framed(path: Path) -> str:
    """A GLB in base 64, with a camera a little to one side of the photo's."""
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
    """trimesh's page with three.js in it, and a place for the mesh."""
    with zipfile.ZipFile(io.BytesIO(trimesh.resources.get_bytes("templates/viewer.zip"))) as archive:
        return archive.read("viewer.html.template").decode()
