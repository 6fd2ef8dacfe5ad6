"""What users wait for, as whole commands from an empty cache, with the peak memory of the largest process."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rows import Row

_FIRST_CALL = """
import torch
from oneview.kernels import chamfer_distance, rasterize
points = torch.rand(2, 5000, 3, requires_grad=True)
{}.backward()
"""
_CALLS = {
    "chamfer": "chamfer_distance(points, points.flip(0))[0]",
    "rasterize": "rasterize(points + 1, torch.arange(300).view(-1, 3), torch.eye(3), (64, 64)).depth.sum()",
}
_LOADER = """
import itertools, sys, time, oneview
data = oneview.build(*sys.argv[1:])[1]
batches = itertools.chain.from_iterable(itertools.repeat(data.train_dataloader()))
next(batches)
start, count = time.perf_counter(), 0
while time.perf_counter() < start + 2:
    batch = next(batches)
    count += len(batch if isinstance(batch, list) else batch[0])
print(f"{count / (time.perf_counter() - start):,.0f} samples/s from one process")
"""
# Barely trained, so the detector is made to give one object a photo, and the voxels little work.
_DEMOS = {
    "unsup3d_demo": ["data.generate={train: 2000, held_out: 200}"],
    "dynamics_demo": ["data.generate={train: 2000, held_out: 200}"],
    "meshrcnn_pix3d": [
        "preset=cpu",
        "data.split=generated",
        "data.generate={train_shapes: 500, views: 4, val_shapes: 0, test_shapes: 200}",
        "model.detector={weights: random, detections: 1}",
    ],
}


def _run(work: str, folder: str, *arguments: str, remark: bool = False, **environment: str) -> Row:
    environment = os.environ | {"ONEVIEW_CACHE": f"{folder}/cache", "WANDB_MODE": "disabled"} | environment
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        milliseconds = 1000 * (time.perf_counter() - start)
        log.seek(0)
        if status:
            raise SystemExit(f"{work} failed:\n{log.read()}")
        printed = f"; {log.read().splitlines()[-1]}" if remark else ""
    return Row(work, milliseconds, remark=f"{usage.ru_maxrss / 1024:,.0f} MB{printed}")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for argument in ("--help", "list"):
            yield _run(f"oneview {argument}", folder, "-m", "oneview", argument)
        for name, call in _CALLS.items():
            for cache in ("cold", "warm"):
                work = f"Import, and a first {name} with gradients: {cache} kernel cache"
                yield _run(work, folder, "-c", _FIRST_CALL.format(call), NUMBA_CACHE_DIR=f"{folder}/numba")
        for name, settings in _DEMOS.items():
            command = "-m", "oneview"
            options = ["--min-score=0"] if name.startswith("meshrcnn") else []
            yield _run(f"{name}: make and check 2,000 samples", folder, *command, "data", "check", name, *settings)
            yield _run(f"{name}: start, and load for 2 s", folder, "-c", _LOADER, name, *settings, remark=True)
            _run("training", folder, *command, "train", name, *settings, "trainer.fast_dev_run=true", f"run.dir={name}")
            yield _run(f"{name}: eval of 200 samples", folder, *command, "eval", name, "trainer.fast_dev_run=false")
            for count in (1, 1000):
                photos = Path(folder, f"{name}_{count}")
                photos.mkdir()
                for number in range(count):
                    shutil.copy(Path(folder, name, f"examples/{number % 8 + 1}.png"), photos / f"{number}.png")
                arguments = "predict", name, str(photos), f"--out={photos}/out", *options
                yield _run(f"{name}: predict for {count:,}", folder, *command, *arguments)
                shutil.rmtree(photos)
