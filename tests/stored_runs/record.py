"""Writes an archive of small runs with the installed release, for later releases to be tested against.

`make stored-runs` runs it with release 0.1.0.

For each network the archive has a run that was stopped halfway, what its checkpoint predicts, and how the same release
finished it. Large weights repeat a short pattern and get no gradient before the stop, so that they compress.
"""

import csv
import json
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from lightning import Callback
from PIL import Image

import oneview
from oneview.cli import app
from oneview.config import load_config
from oneview.errors import StoppedError
from oneview.runs import train

EVERY_RUN = [
    "preset=cpu",
    "data.batch_size=2",
    "trainer.max_steps=4",
    "trainer.val_check_interval=2",
    "trainer.log_every_n_steps=1",
    "trainer.accelerator=cpu",
    "trainer.precision=32-true",
    "wandb.mode=disabled",
]
PHOTOS = [
    "unsup3d_folder",
    "data.root=photos",
    "model.width={depth: 4, albedo: 4, confidence: 4, view: 4, light: 4, finest: 4}",
    "model.template={depth_changes: 4, albedo_changes: 4, rough_width: 4, width: 4}",
]
MOTION = [
    "data.size=32",
    "model.sampling={samples: 2, bank: 8}",
    "model.pyramid={scales: 2, segments: 2, image_width: 2, motion_width: 1, decoder_width: 2}",
    "model.layers={segments: 2, image_width: 2, motion_width: 2}",
]
SHAPES = ["dynamics_shapes", "data.generate={train: 6, held_out: 2}", *MOTION]
MESHES = [
    "data.short_side=64",
    "model.voxel={size: 8, channels: 4, threshold: 0.05}",
    "model.mesh={channels: 4, points: 100, start_after: 0}",
]
SHAPENET = [
    "meshrcnn_shapenet",
    "data.root=renderings",
    "model.encoder={weights: random, compact_channels: 4}",
    *MESHES,
]
RUNS = {
    "unsup3d_paper": [*PHOTOS, "model.template.enabled=false", "model.loss={feature: 1, feature_weights: random}"],
    "unsup3d_template": PHOTOS,
    "unsup3d_supervised": [*PHOTOS, "data={root: masks, layout: synface}", "model.supervised=true"],
    "dynamics_pyramid": [*SHAPES, "model.network=pyramid"],
    "dynamics_concatenated": [*SHAPES, "model.network=concatenated"],
    "dynamics_layers": ["dynamics_video", "data.root=clips", *MOTION],
    "meshrcnn_pix3d": [
        "meshrcnn_pix3d",
        "data={root: furniture, split: generated}",
        "model.detector={weights: random, channels: 4, hidden: 8, smallest_anchor: 24, detections: 2}",
        "model.mask.channels=4",
        *MESHES,
    ],
    "meshrcnn_shapenet": [*SHAPENET, "model.encoder.compact=false"],
    "meshrcnn_compact": SHAPENET,
}


class StopHalfway(Callback):
    def on_train_start(self, trainer, module):
        for weight in module.parameters():
            if weight.numel() > 1024:
                pattern = weight.detach().flatten()[:61].clone()
                in_memory_order = weight.data.as_strided([weight.numel()], [1])
                in_memory_order.copy_(pattern[torch.arange(weight.numel()) % 61])
                if weight.requires_grad:
                    weight.register_hook(torch.zeros_like)

    def on_before_backward(self, trainer, module, loss):
        if trainer.global_step == 1:
            os.kill(os.getpid(), signal.SIGTERM)


def prediction(run, photo):
    """Some numbers from what a run makes of a photo."""
    model = oneview.load(run)
    if "unsup3d" in run.name:
        result = model.predict(photo)
        tensors = result.depth, result.reconstruction, result.view
    elif "dynamics" in run.name:
        result = model.predict(photo, samples=2)
        tensors = (result.samples - result.frame,)
    else:
        found = model.predict(photo, min_score=0).objects[0]
        tensors = found.voxels, found.mesh.vertices
    return [values.flatten()[:: max(values.numel() // 23, 1)].tolist() for values in tensors]


def losses(run):
    with (run / "metrics.csv").open() as file:
        return [float(row["train/loss"]) for row in csv.DictReader(file) if row["train/loss"]]


def write_data():
    random = np.random.default_rng(0)
    names = [f"photos/album_{number % 2}/{number}.png" for number in range(10)]
    names += [f"clips/{clip}/{frame}.png" for clip in range(5) for frame in range(3)]
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(256, size=(4, 4, 3), dtype=np.uint8)).save(path)
    shapes = ["train_shapes=2", "val_shapes=1", "test_shapes=1", "views=1", "side=64"]
    for kind, settings in {"masks": ["train=2", "held_out=1"], "furniture": shapes, "renderings": shapes}.items():
        app(["data", "generate", kind, "--out", kind, *settings], standalone_mode=False)


def record(archive):
    write_data()
    expected = {"folder": str(Path.cwd()), "runs": {}}
    for name, (experiment, *settings) in RUNS.items():
        run = Path("runs", name)
        with suppress(StoppedError):
            train(load_config(experiment, [*EVERY_RUN, *settings, f"run.dir={run}"]), [StopHalfway()])
        copy = shutil.copytree(run, Path("finished", name))
        scores = train(load_config(str(copy / "config.yaml"), [f"run.dir={copy}"])).scores
        predicted = prediction(run, "masks/test/image/000000_image.png")
        expected["runs"][name] = {"prediction": predicted, "losses": losses(copy), "scores": scores}
        if name == "dynamics_layers":  # one finished run is enough to compare
            shutil.rmtree(copy / "media")
            shutil.rmtree(copy / "examples")
        else:
            shutil.rmtree(copy)
    Path("expected.json").write_text(json.dumps(expected))
    with tarfile.open(archive, "w:xz") as file:
        for path in sorted(Path().iterdir()):
            file.add(path)


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        record(target)
