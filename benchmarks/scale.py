"""`python -m benchmarks.scale`: a dataset's start-up time and memory, at its real record count and at ten times that.

Every record names one of a few small files, so this measures our bookkeeping, and not a disk. Decoding and checking
the files is left out, as on every start but the first. Each measurement is a process of its own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image

from oneview.config import load_config
from oneview.datamodules.furniture.generate import FurnitureConfig, generate_furniture
from oneview.datamodules.pix3d.screening import Findings
from oneview.papers import PAPERS
from oneview.terminal import Table, print_table

COUNTS = {"unsup3d_celeba": 202_599, "meshrcnn_pix3d": 10_069}
SETTINGS = {"unsup3d_celeba": [], "meshrcnn_pix3d": ["data.split=all"]}


def write_celeba(root: Path, count: int) -> None:
    (root / "img_align_celeba").mkdir(parents=True)
    Image.new("RGB", (178, 218)).save(root / "img_align_celeba/0.jpg")
    (root / "list_eval_partition.txt").write_text("".join(f"0.jpg {max(n % 10 - 7, 0)}\n" for n in range(count)))


def write_pix3d(root: Path, count: int) -> None:
    generate_furniture(root, FurnitureConfig(train_shapes=1, val_shapes=0, test_shapes=1, views=1, side=32))
    entry = json.loads((root / "pix3d.json").read_text())[0]
    for number in range(count):  # records that name one photo would be merged
        (root / f"img/{number}.jpg").symlink_to(root / entry["img"])
    (root / "pix3d.json").write_text(json.dumps([entry | {"img": f"img/{n}.jpg"} for n in range(count)]))


def blank_photos(photos: list, crop: object, size: int, description: str, folder: Path) -> dict:
    with (folder / "image").open("wb") as file:
        file.truncate(len(photos) * size * size * 3)  # sparse, in place of 25 GB
    np.save(folder / "inventory.npy", np.zeros((2, len(photos)), np.uint64))
    return {"length": len(photos), "shapes": {"image": [size, size, 3]}, "source_sizes": [[178, 218]], "skipped": []}


def sound_records(records: list, meshes: list, folder: Path) -> list[Findings]:
    return [Findings([], (number, number), [], [(1, 1)]) for number in range(len(records))]


def start(name: str, root: str) -> None:
    """Print the seconds to the first batch, and the MB that it added. Filling a cold cache is stubbed out."""
    config = load_config(name, [f"data.root={root}", "data.workers=0", "preset=cpu", *SETTINGS[name]])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    started = time.perf_counter()
    with (
        patch("oneview.datamodules.photos.cache._fill", blank_photos),
        patch("oneview.datamodules.pix3d.screening._screen_all", sound_records),
    ):
        next(iter(PAPERS[config.paper].datamodule(config.data, 0).train_dataloader()))
    added = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    print(f"{time.perf_counter() - started:.1f} {added:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", nargs=2, help=argparse.SUPPRESS)
    if arguments := parser.parse_args().start:
        return start(*arguments)
    rows = []
    for name, write in zip(COUNTS, (write_celeba, write_pix3d), strict=True):
        for count in (COUNTS[name], 10 * COUNTS[name]):
            with tempfile.TemporaryDirectory() as folder:
                root = Path(folder, "data")
                write(root, count)
                command = [sys.executable, "-m", __spec__.name, "--start", name, root]
                printed = subprocess.check_output(command, env=os.environ | {"ONEVIEW_CACHE": folder}, text=True)
                rows.append([name, f"{count:,}", *printed.split()[-2:]])
    print_table(Table(["experiment", "records", "seconds to the first batch", "MB added"], rows))


if __name__ == "__main__":
    main()
