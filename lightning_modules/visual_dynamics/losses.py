"""The two terms of the variational objective."""

from torch import Tensor

from oneview.lightning_modules.visual_dynamics.codes import Gaussians

LEAST_ERROR = 1 / 255**2 / 12  # that of rounding to 8 bits, which keeps the logarithm of a perfect result finite


def reconstruction_loss(squared_errors: Tensor, variance_per_pair: bool) -> Tensor:
    """Return ln(mean squared error), from each pair's (B,) error, or else the mean of each pair's own logarithm.

    That is the Gaussian negative log-likelihood at its best-fitting variance, so the data's scale drops out.
    """
    variances = squared_errors if variance_per_pair else squared_errors.mean()
    return (LEAST_ERROR + variances).log().mean()


def kl_loss(codes: Gaussians) -> Tensor:
    """Return KL(code || N(0, I)) in nats a pair: the sum over dimensions of (mean^2 + std^2 - 1) / 2 - ln std."""
    return ((codes.mean.square() + codes.std.square() - 1) / 2 - codes.std.log()).sum(1).mean()
