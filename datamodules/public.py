"""`oneview data download`."""

from pathlib import Path

from oneview import published
from oneview.datamodules.download import Source, download, download_folder, visible_entries
from oneview.datamodules.pix3d.download import download_pix3d
from oneview.datamodules.shapenet.layout import MESHES, RENDERINGS
from oneview.files import read_json
from oneview.terminal import say


def download_dataset(name: str, root: Path) -> None:
    """Fetch whatever `root` lacks of a public dataset."""
    if name == "pix3d":
        download_pix3d(root)
    elif name == "shapenet":
        read_json(download(Source(published.SHAPENET_SPLIT), root))  # it has no checksum, so it must at least parse
        _download_archive(published.SHAPENET_RENDERINGS, root / RENDERINGS)
        if not (root / MESHES).exists():
            say(f"ShapeNet's meshes need registration. Get {MESHES} from shapenet.org, and unpack it in {root}.")
    else:
        _download_archive(published.ARCHIVES[name], root)


def _download_archive(url: str, folder: Path) -> None:
    if visible_entries(folder):
        say(f"{folder} already holds files, and is left as it is.")
        return
    archive = download_folder(Source(url), folder)
    say(f"{archive} is unpacked in {folder}, and you may delete it.")
