"""The page of `oneview predict`. It works offline, beside the pictures that it shows."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from oneview.pages import Note, write_page

MOST_SHOWN = 100  # inputs on a page
_LINKED_SUFFIXES = (".glb", ".obj", ".ply", ".json", ".mp4")


class Entry(NamedTuple):
    folder: Path
    source: str  # the name of the file that its results are of
    notes: Sequence[Note]


class Guide(NamedTuple):
    """What a page says of itself."""

    title: str
    description: str  # of the model and the run
    panels: Mapping[str, str]  # the pictures and GLB meshes of a folder that are shown, each with what it is
    extras: Mapping[str, str]  # the files beside the page that it links to if they exist, each with the link's words


def write_gallery(page: Path, guide: Guide, entries: Sequence[Entry], not_shown: int = 0) -> None:
    """Write a section for each entry, and say how many other results there are."""
    sections = [_section(entry, guide, page.parent) for entry in entries]
    shown = {name for section in sections for name in section["shown"]}
    write_page(
        page,
        Path(__file__).with_suffix(".html"),
        guide=guide,
        explained={_caption(name): meaning for name, meaning in guide.panels.items() if name in shown},
        extras={name: words for name, words in guide.extras.items() if (page.parent / name).exists()},
        sections=sections,
        not_shown=not_shown,
        viewer=Path(__file__).with_name("viewer.js").read_text("utf-8"),
    )


def _section(entry: Entry, guide: Guide, root: Path) -> dict[str, Any]:
    def url(path: Path) -> str:
        return quote(path.relative_to(root).as_posix(), errors="surrogateescape")

    folder = entry.folder
    shown = [folder / name for name in guide.panels if (folder / name).is_file()]
    mesh = next((path for path in shown if path.suffix == ".glb"), None)
    linked = sorted(path for path in folder.iterdir() if path.suffix in _LINKED_SUFFIXES)
    return {
        "title": entry.source if Path(entry.source).stem == folder.name else f"{entry.source} ({folder.name})",
        "notes": entry.notes,
        "shown": [path.name for path in shown],
        "pictures": {url(path): _caption(path.name) for path in shown if path.suffix not in (".glb", ".mp4")},
        "videos": [url(path) for path in shown if path.suffix == ".mp4"],
        "links": {url(path): path.name for path in linked},
        # Browsers do not let a page read files, so it must hold its meshes itself.
        "mesh": base64.b64encode(mesh.read_bytes()).decode() if mesh else None,
    }


def _caption(name: str) -> str:
    return {".glb": "3D view", ".mp4": "video"}.get(Path(name).suffix, Path(name).stem.replace("_", " "))
