"""`make gpu-check`: the Triton kernels' tests and timings, and some training steps, in one table. Needs no network.

Each part is a process with a time limit, so a crash or a hang costs one row, and the whole ends within ten minutes.
`--device cpu` rehearses the parts at a small size, to check this script where there is no GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import torch

from oneview.terminal import Table, print_table

SECONDS = {"tests": 220, "kernels": 110, "steps": 120, "runs": 130}
NEEDED = ("pytest", "triton", "lightning", "timm", "kornia", "trimesh", "wandb")

Row = tuple[str, str]


def tests(device: str) -> Iterator[Row]:
    """Run the Triton kernels' tests."""
    choice = "triton or backends" if device == "cuda" else "triton and hand_worked"
    arguments = ["-m", "pytest", "-q", "tests/kernels", "-k", f"({choice}) and not sm_80"]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=SECONDS["tests"] - 20)
    if done.returncode:
        raise SystemExit(done.stdout + done.stderr)
    yield "Triton kernels against their references", done.stdout.splitlines()[-1]


def kernels(device: str) -> Iterator[Row]:
    """Time the kernels beside their peers, whose answers must agree with ours."""
    from benchmarks import gpu_kernels  # which imports Triton

    for case in gpu_kernels.cases(device):
        rows = list(gpu_kernels.rows(case))
        yield case.work, f"{rows[0].milliseconds:,.2f} ms"
        for row in rows:
            if row.peer:
                yield f"  beside {row.peer}", f"{row.peer_milliseconds:,.2f} ms, {row.speed_up:,.1f}x"


def steps(device: str) -> Iterator[Row]:
    """Time training steps at the papers' sizes."""
    from benchmarks.steps import dynamics, pix3d, shapenet, unsup3d

    for benchmark, rehearsal_sizes in ((unsup3d, [2]), (dynamics, [2]), (shapenet, [2]), (pix3d, [1, 128])):
        sizes = rehearsal_sizes if device == "cpu" else []
        for row in benchmark(device, *sizes):
            yield row.work, f"{row.milliseconds:,.1f} ms, {row.speed_up:.2f}x ({row.peer}); {row.remark}"


def runs(device: str) -> Iterator[Row]:
    """Take two steps of each model through Lightning, from random weights, and count what the second waits for."""
    from benchmarks.syncs import count_syncs

    furniture = ["data.generate={train_shapes: 7, val_shapes: 0, test_shapes: 1, views: 1}"]
    detector = "model.detector={weights: random, frozen_norm: false, detections: 5}"
    experiments = {
        "unsup3d_synface": [
            "data.generate={train: 8, held_out: 2}",
            "data.crop=null",
            "model.loss.feature_weights=random",
        ],
        "dynamics_shapes": ["data.generate={train: 8, held_out: 2}"],
        "meshrcnn_shapenet": [*furniture, "model.encoder.weights=random", "model.mesh.start_after=0"],
        "meshrcnn_pix3d": [*furniture, "data.split=generated", detector, "model.optimizer.lr=0.001"],
    }
    for name, overrides in experiments.items():
        with tempfile.TemporaryDirectory() as folder:
            shared = [f"data.root={folder}/data", f"run.dir={folder}/run", f"trainer.accelerator={device}"]
            shared += ["data.batch_size=2", "wandb.mode=disabled"]
            if device == "cpu":
                shared.append("preset=cpu")
            counts = count_syncs(name, [*shared, *overrides])
        yield f"waits in a step of {name}", ", ".join(f"{count} {call}" for call, count in counts.items()) or "none"


PARTS = {"tests": tests, "kernels": kernels, "steps": steps, "runs": runs}


def run_part(part: str, device: str) -> Iterator[Row]:
    """Run one part in a new process. Yield the rows that it wrote, and then one more if it failed."""
    failure = None
    with tempfile.NamedTemporaryFile("r") as rows:
        arguments = [sys.executable, "-m", __spec__.name, "--device", device, "--part", part, "--rows", rows.name]
        environment = os.environ | {"TRITON_INTERPRET": "1" if device == "cpu" else "0"}
        try:
            done = subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=SECONDS[part])
            if done.returncode:
                print(done.stderr, end="", file=sys.stderr)
                failure = "see the output above"
        except subprocess.TimeoutExpired:
            failure = f"not done after {SECONDS[part]} s"
        yield from map(json.loads, rows)
    if failure:
        yield part, f"FAILED: {failure}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--part", choices=PARTS, help=argparse.SUPPRESS)
    parser.add_argument("--rows", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("PyTorch sees no CUDA device. `make test` checks the Triton kernels without one.")
    if options.part:
        with options.rows.open("w", buffering=1) as file:
            for row in PARTS[options.part](options.device):
                print(json.dumps(row), file=file)
        return
    if missing := [name for name in NEEDED if not find_spec(name)]:
        raise SystemExit(f"This Python lacks {', '.join(missing)}. Run `make install`, or pip install '.[dev]'.")
    rows = []
    for part in PARTS:
        for work, result in run_part(part, options.device):
            print(f"{work}: {result}", flush=True)  # so that a check that is cut short still leaves its figures
            rows.append((work, result))
    name = torch.cuda.get_device_name() if options.device == "cuda" else "a rehearsal on the CPU"
    print_table(Table([f"{name}, torch {torch.__version__}", "result"], rows))
    sys.exit(any(result.startswith("FAILED") for _, result in rows))


if __name__ == "__main__":
    main()
