"""`make gpu-check`: the Triton kernels' tests and timings, and some training steps, in one table. Needs no network.

Each part is a process with a time limit, so a crash or a hang costs one row, and the whole ends within eight minutes.
`--device cpu` rehearses the parts at a small size, to check this script where there is no GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.timing import milliseconds
from benchmarks.workloads import chamfer_with_gradients, clouds, grids, rasterize_with_gradients
from oneview.terminal import Table, print_table

SECONDS = {"tests": 200, "kernels": 70, "training": 190}
_STEPS, _WARMUP_STEPS = 12, 4

Row = tuple[str, str]


def tests(device: str) -> Iterator[Row]:
    choice = "triton or backends" if device == "cuda" else "triton and hand_worked"
    arguments = ["-m", "pytest", "-q", "tests/kernels", "-k", f"({choice}) and not sm_80"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=SECONDS["tests"] - 20)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    yield "Triton kernels against their twins", done.stdout.splitlines()[-1]


def kernels(device: str) -> Iterator[Row]:
    batch = 32 if device == "cuda" else 1
    x, y = (cloud.to(device) for cloud in clouds(batch, 5000))

    def with_cdist() -> None:
        inputs = x.detach().requires_grad_(), y.detach().requires_grad_()
        distances = torch.cdist(*inputs)
        torch.autograd.grad(sum(distances.min(side).values.square().mean() for side in (1, 2)), inputs)

    ours, peer = milliseconds(lambda: chamfer_with_gradients(x, y)), milliseconds(with_cdist)
    yield f"chamfer forward and backward, {batch} x 5,000", f"{ours:.2f} ms, {peer / ours:.1f}x torch.cdist"
    for count, side, pixels in ((4 * batch, 64, 64), (1, 8, 1024), (1, 708, 1024)):
        scene = [tensor.to(device) for tensor in grids(count, side)]
        scene[2][:2] *= pixels / side
        ours = milliseconds(lambda: rasterize_with_gradients(*scene, pixels))  # noqa: B023
        yield f"rasterize forward and backward, {count} x {len(scene[1]):,} triangles, {pixels} px", f"{ours:.2f} ms"


def training(device: str) -> Iterator[Row]:
    """The papers' models from random weights. Mesh R-CNN gets generated scenes, and one of eight GPUs' batches."""
    from lightning import Callback

    from benchmarks.steps import dynamics_step, shapenet_step, unsup3d_step
    from oneview.config import load_config
    from oneview.runs import train

    class Stopwatch(Callback):
        def __init__(self) -> None:
            self.times: list[float] = []

        def on_train_batch_end(self, *_: object) -> None:
            if device == "cuda":
                torch.cuda.synchronize()
            self.times.append(time.perf_counter())

    settings = ["model.detector.weights=random", "model.detector.frozen_norm=false", "model.optimizer.lr=0.001"]
    settings += ["data.split=generated", "data.generate={train_shapes: 7, val_shapes: 0, test_shapes: 2, views: 1}"]
    settings += ["data.batch_size=2", "trainer.devices=1", f"trainer.accelerator={device}", "wandb.mode=disabled"]
    settings += [f"trainer.max_steps={_STEPS}", "trainer.enable_progress_bar=false", "model.detector.detections=5"]
    for precision in ("32-true", "bf16-mixed") if device == "cuda" else ("32-true",):
        with tempfile.TemporaryDirectory() as folder:
            own = [f"trainer.precision={precision}", f"data.root={folder}/data", f"run.dir={Path(folder, 'run')}"]
            stopwatch = Stopwatch()
            train(load_config("meshrcnn_pix3d", settings + own + ["preset=cpu"] * (device == "cpu")), [stopwatch])
        step = (stopwatch.times[-1] - stopwatch.times[_WARMUP_STEPS - 1]) / (_STEPS - _WARMUP_STEPS)
        memory = f", peak {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB" if device == "cuda" else ""
        yield f"meshrcnn_pix3d, {_STEPS} steps of 2 images, {precision}", f"{1000 * step:.0f} ms a step{memory}"
        if device == "cuda":
            torch.cuda.reset_peak_memory_stats()
    yield from unsup3d_step(device, 64 if device == "cuda" else 2)
    yield from dynamics_step(device, 32 if device == "cuda" else 2)
    yield from shapenet_step(device, 8 if device == "cuda" else 2)


def run_part(part: str, device: str) -> Iterator[Row]:
    with tempfile.NamedTemporaryFile("r") as rows:
        arguments = [sys.executable, "-m", __spec__.name, "--device", device, "--part", part, "--rows", rows.name]
        environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
        try:
            done = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=SECONDS[part])
            failure = "see the output above" if done.returncode else None
            print(done.stderr if failure else "", end="", file=sys.stderr)
        except subprocess.TimeoutExpired:
            failure = f"not done after {SECONDS[part]} s"
        yield from map(json.loads, rows)
    if failure:
        yield part, f"FAILED: {failure}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--part", choices=SECONDS, help=argparse.SUPPRESS)
    parser.add_argument("--rows", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no CUDA device. `make test` checks the Triton kernels without one.")
    if options.part:
        with options.rows.open("w", buffering=1) as file:
            for row in {"tests": tests, "kernels": kernels, "training": training}[options.part](options.device):
                print(json.dumps(row), file=file)
        return
    rows = [row for part in SECONDS for row in run_part(part, options.device)]
    name = torch.cuda.get_device_name() if options.device == "cuda" else "a rehearsal on the CPU"
    print_table(Table([f"{name}, torch {torch.__version__}", "result"], rows))
    sys.exit(any(result.startswith("FAILED") for _, result in rows))


if __name__ == "__main__":
    main()
