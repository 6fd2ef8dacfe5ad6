"""Reads the checkpoints of the authors' code."""

from typing import Any

from oneview.errors import InputError
from oneview.lightning_modules.paper import Released
from oneview.lightning_modules.unsup3d.module import Unsup3D

_NETWORKS = {"netD": "depth", "netA": "albedo", "netL": "light", "netV": "view", "netC": "confidence"}

SETTINGS = [
    "model.dome=0",
    "model.render.authors_offset=true",
    "model.render.samples=2",
    "model.template.enabled=false",
]


def recognize(checkpoint: dict[str, Any]) -> Released | None:
    """Say how to import a checkpoint, if it is one of the authors'."""
    if "netD" not in checkpoint:
        return None
    networks = {name: dict(checkpoint[name]) for name in _NETWORKS if name != "netC" or name in checkpoint}
    experiment = "unsup3d_celeba" if "netC" in networks else "unsup3d_syncar"  # only the cars' has no confidence
    return Released(experiment, SETTINGS, lambda module: _load(module, networks))


def _load(module: Unsup3D, networks: dict[str, Any]) -> None:
    """Pair the weights up by position, as our layers are in the authors' order."""
    for theirs, ours in _NETWORKS.items():
        network = getattr(module.model, ours, None)
        given = networks.get(theirs, {})
        wanted = {} if network is None else network.state_dict()
        weights = [given[key] for key in sorted(given, key=_position)]
        if [weight.shape for weight in weights] != [weight.shape for weight in wanted.values()]:
            raise InputError(f"The checkpoint's {theirs} does not fit this experiment's model. Choose another --like.")
        if network is not None:
            network.load_state_dict(dict(zip(wanted, weights, strict=True)))


def _position(key: str) -> tuple[str, int, bool]:
    block, index, kind = key.split(".")
    return block, int(index), kind == "bias"
