"""Which kind of device a run gets, and why a machine's GPU cannot be used."""

import os
import re
import shutil
import subprocess

import torch
from lightning import Trainer

from oneview.config.schema import TrainerConfig
from oneview.errors import InputError

_CURE = "docs/python.md says how to install a build of torch that fits. To run on the CPU, set trainer.accelerator=cpu."


def device_type(config: TrainerConfig) -> str:
    """Return "cuda" or "cpu". A GPU that torch cannot use is an error, as a day's job would take months without it."""
    if config.accelerator == "cpu":
        return "cpu"
    if problem := gpu_problem():
        raise InputError(f"{problem}. {_CURE}")
    return "cuda" if torch.cuda.is_available() else "cpu"


def gpu_problem() -> str | None:
    """Say why torch cannot use this machine's NVIDIA GPU. None means that it can, or that there is none to use."""
    if torch.cuda.is_available():
        major, minor = torch.cuda.get_device_capability()
        targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
        # Machine code runs on later GPUs of its own generation, and PTX on all later ones.
        fits = [
            (int(their_major), int(their_minor)) <= (major, minor) and (kind == "compute" or int(their_major) == major)
            for kind, their_major, their_minor in targets
        ]
        if fits and not any(fits):
            return f"torch {torch.__version__} is not built for the {torch.cuda.get_device_name()}"
        return None
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles") or not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True)
    if listed.returncode or not listed.stdout.strip():
        return None
    name, _, driver = listed.stdout.splitlines()[0].rpartition(", ")
    build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "CPUs only"
    return (
        f"torch {torch.__version__}, which is built for {build}, cannot use this machine's {name} with driver {driver}"
    )


def describe_devices(trainer: Trainer) -> str:
    count = trainer.num_devices * trainer.num_nodes
    device = trainer.strategy.root_device
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    return name if count == 1 else f"{count} x {name}"
