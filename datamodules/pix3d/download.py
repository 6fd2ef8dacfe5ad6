"""`oneview data download pix3d`."""

from pathlib import Path

from oneview.datamodules.download import Source, download, extract
from oneview.datamodules.pix3d.records import INDEX, read_split_file
from oneview.terminal import say

# The checksum is the one that TensorFlow Graphics records for this archive.
ARCHIVE = Source(
    "http://pix3d.csail.mit.edu/data/pix3d.zip", "16dc7d5028d4064f4c3319966add05d9c7a87413fdd60f8a979c6df27224052c"
)
SPLIT_FILES = [
    Source(f"https://dl.fbaipublicfiles.com/meshrcnn/pix3d/pix3d_{name}_{split}.json")
    for name in ("s1", "s2")
    for split in ("train", "test")
]


def download_pix3d(root: Path) -> None:
    """Fetch whatever `root` lacks of Pix3D and Mesh R-CNN's split files."""
    for source in SPLIT_FILES:
        read_split_file(download(source, root))  # they have no published checksums, so each must at least parse
    if not (root / INDEX).exists() or (root / "pix3d.zip").exists():
        archive = download(ARCHIVE, root)
        extract(archive, root, last={INDEX})
        say(f"{archive} is unpacked, and you may delete it.")
    say(f"Pix3D is in {root}.")
