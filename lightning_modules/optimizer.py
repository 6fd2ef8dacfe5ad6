"""The optimiser and its schedule."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import nn

from oneview.limits import AtLeast, Between


@dataclass
class OptimizerConfig:
    """Times are shares of `trainer.max_steps`, so a shorter run follows the same curve."""

    name: Literal["sgd", "adam", "adamw"] = "sgd"  # the optimiser
    lr: Annotated[float, AtLeast(0)] = 0.02  # the learning rate at its highest
    momentum: Annotated[float, Between(0, 0.999)] = 0.9  # SGD's momentum, or Adam's first beta
    beta2: Annotated[float, Between(0, 0.9999)] = 0.99  # Adam's second beta
    weight_decay: Annotated[float, AtLeast(0)] = 1e-4  # the pull of the weights towards zero
    warmup: Annotated[float, Between(0, 1)] = 0.0  # the first share of the run, over which the rate rises
    warmup_from: Annotated[float, Between(0, 1)] = 0.1  # the share of the rate that it rises from
    # Shares of the run at each of which the rate is divided by 10.
    drops: Annotated[list[float], Between(0, 1)] = field(default_factory=list)
    decay: Annotated[float, Between(0, 1)] = 0.0  # the last share of the run, over which the rate falls to zero


def rate_factor(config: OptimizerConfig, step: int, steps: int) -> float:
    """Return the share of `config.lr` that applies at one of a run's steps."""
    drops_passed = sum(step >= round(drop * steps) for drop in config.drops)
    factor = 0.1**drops_passed
    warmup_steps = round(config.warmup * steps)
    if step < warmup_steps:
        factor *= config.warmup_from + (1 - config.warmup_from) * step / warmup_steps
    if config.decay:
        factor *= min(1, (steps - step) / math.ceil(config.decay * steps))
    return factor


def build_optimizer(
    model: nn.Module, config: OptimizerConfig, steps: int, fused: bool = False
) -> OptimizerLRSchedulerConfig:
    """Return the optimiser of a model's trainable parameters, and its schedule over `steps` steps."""
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer: torch.optim.Optimizer
    if config.name == "sgd":
        optimizer = torch.optim.SGD(
            parameters, config.lr, momentum=config.momentum, weight_decay=config.weight_decay, fused=fused or None
        )
        for weight in parameters:  # or a fused first step that is skipped would leave them uninitialised
            optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
    else:
        adam = torch.optim.Adam if config.name == "adam" else torch.optim.AdamW
        betas = config.momentum, config.beta2
        optimizer = adam(parameters, config.lr, betas, weight_decay=config.weight_decay, fused=fused or None)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: rate_factor(config, step, steps))
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
