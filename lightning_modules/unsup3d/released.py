"""Reads the checkpoints of the authors' code."""

from pathlib import Path
from typing import Any

import torch

from oneview.errors import InputError
from oneview.lightning_modules.unsup3d.module import Unsup3D

_NETWORKS = {"netD": "depth", "netA": "albedo", "netL": "light", "netV": "view", "netC": "confidence"}

# The authors' weights were trained with these, whatever the experiment says.
SETTINGS = [
    "model.render.authors_offset=true",
    "model.render.samples=2",
    "model.template.enabled=false",
]


class _MetricsTrace:
    """Stands in for the one object that the authors' training checkpoints pickle, so that no code has to run."""


def read_released(path: Path) -> dict[str, Any]:
    try:
        with torch.serialization.safe_globals([(_MetricsTrace, "unsup3d.meters.MetricsTrace")]):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        return {name: dict(checkpoint[name]) for name in _NETWORKS if name != "netC" or name in checkpoint}
    except OSError as error:
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.") from None
        reason = type(error).__name__
    except Exception as error:  # a damaged or foreign file fails in many ways
        reason = type(error).__name__
    raise InputError(f"{path} is not a checkpoint of the authors' Unsup3D, or is damaged ({reason}). Fetch it again.")


def experiment_for(networks: dict[str, Any]) -> str:
    """Of the released models, only the one for cars has no confidence network."""
    return "unsup3d_celeba" if "netC" in networks else "unsup3d_syncar"


def load_released(module: Unsup3D, networks: dict[str, Any]) -> None:
    """Our layers are in the authors' order, so the weights pair up by position."""
    for theirs, ours in _NETWORKS.items():
        network = getattr(module.model, ours, None)
        given, own = networks.get(theirs, {}), {} if network is None else network.state_dict()
        weights = [given[key] for key in sorted(given, key=_position)]
        if [weight.shape for weight in weights] != [weight.shape for weight in own.values()]:
            raise InputError(f"The checkpoint's {theirs} does not fit this experiment's model. Choose another --like.")
        if network is not None:
            network.load_state_dict(dict(zip(own, weights, strict=True)))


def _position(key: str) -> tuple[str, int, bool]:
    block, index, kind = key.split(".")
    return block, int(index), kind == "bias"
