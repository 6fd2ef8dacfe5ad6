"""The two terms of the variational objective, and the schedule of the second."""

from torch import Tensor

from oneview.lightning_modules.visual_dynamics.codes import Gaussians
from oneview.lightning_modules.visual_dynamics.config import LossConfig

LEAST_ERROR = 1 / 255**2 / 12  # that of rounding to 8 bits, which keeps the logarithm of a perfect result finite
_HELD_SHARE = 0.003  # enough to keep the codes from growing without bound


def reconstruction_loss(squared_errors: Tensor, variance_per_pair: bool) -> Tensor:
    """Return ln(mean squared error), from each pair's (B,) error, or else the mean of each pair's own logarithm.

    That is the Gaussian negative log-likelihood at its best-fitting variance, so the data's scale drops out.
    """
    variances = squared_errors if variance_per_pair else squared_errors.mean()
    return (LEAST_ERROR + variances).log().mean()


def kl_loss(codes: Gaussians) -> Tensor:
    """Return KL(code || N(0, I)) in nats a pair: the sum over dimensions of (mean^2 + std^2 - 1) / 2 - ln std."""
    return ((codes.mean.square() + codes.std.square() - 1) / 2 - codes.std.log()).sum(1).mean()


def scheduled_share(config: LossConfig, step: int, steps: int) -> float:
    """Return the share of its weight that the KL term has: almost none during the hold, and then rising to 1."""
    since_hold = step - config.hold * steps
    if since_hold < 0:
        return _HELD_SHARE
    return min((since_hold + 1) / (config.warmup * steps + 1), 1)
