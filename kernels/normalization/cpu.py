"""Group norm and its gradient, an image at a time, so that each pass after the first reads from the cache.

Maps are (B, rows, lanes) bfloat16, passed as their 16 bits because Numba has no such type. A row is a few whole pixels
with the channels last, so that the inner loops are long even when the channels are few.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from oneview.kernels.support.threads import inlined, threaded


@inlined
def _widened(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << 16).view(np.float32)


@inlined
def _rounded(value: np.float32) -> np.uint16:
    """Round to the nearest bfloat16, with ties to even."""
    bits = np.float32(value).view(np.uint32)
    return np.uint16(np.uint32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)


@numba.njit(cache=True)
def _channel_sums(a: NDArray, b: NDArray, channels: int) -> tuple[NDArray, NDArray]:
    """Return each channel's sum of a, and of a x b. They are float64, as variances come from their difference."""
    rows, lanes = a.shape
    sums = np.zeros(lanes)
    products = np.zeros(lanes)
    for row in range(rows):
        for lane in range(lanes):
            value = _widened(a[row, lane])
            sums[lane] += value
            products[lane] += value * _widened(b[row, lane])
    return sums.reshape(-1, channels).sum(0), products.reshape(-1, channels).sum(0)


@numba.njit(cache=True)
def _group_means(values: NDArray, groups: int) -> NDArray:
    """Give each channel the mean of its group's values."""
    size = len(values) // groups
    return np.repeat(values.reshape(groups, size).sum(1) / size, size)


@numba.njit(cache=True)
def _blend(a: NDArray, a_scale: NDArray, b: NDArray, b_scale: NDArray, shift: NDArray, output: NDArray) -> None:
    """Write a x a_scale + b x b_scale + shift, where the last three have a value for each channel."""
    rows, lanes = a.shape
    factors = np.empty((3, lanes), np.float32)
    for lane in range(lanes):
        channel = lane % len(shift)
        factors[0, lane] = a_scale[channel]
        factors[1, lane] = b_scale[channel]
        factors[2, lane] = shift[channel]
    for row in range(rows):
        for lane in range(lanes):
            blended = _widened(a[row, lane]) * factors[0, lane] + _widened(b[row, lane]) * factors[1, lane]
            output[row, lane] = _rounded(blended + factors[2, lane])


@threaded
def normalize(maps: NDArray, weight: NDArray, bias: NDArray, groups: int, eps: float, output: NDArray) -> NDArray:
    """Write the normalised maps, and return (B, 2, C): the mean and 1 / std of each channel's group."""
    channels = len(weight)
    pixels = maps[0].size // channels
    statistics = np.empty((len(maps), 2, channels))
    for image in numba.prange(len(maps)):
        sums, squares = _channel_sums(maps[image], maps[image], channels)
        mean = _group_means(sums, groups) / pixels
        variance = np.maximum(_group_means(squares, groups) / pixels - mean * mean, 0)
        inverse_std = 1 / np.sqrt(variance + eps)
        scale = weight * inverse_std
        _blend(maps[image], scale, maps[image], np.zeros(channels), bias - mean * scale, output[image])
        statistics[image, 0] = mean
        statistics[image, 1] = inverse_std
    return statistics


@threaded
def gradients(
    upstream: NDArray, maps: NDArray, weight: NDArray, statistics: NDArray, groups: int, grad_maps: NDArray
) -> NDArray:
    """Write the maps' gradient, and return (B, 2, C): each image's share of the weight's and of the bias's.

    With n the normalised maps and g = upstream x weight, the first is (g - mean(g) - n mean(g n)) / std in each group.
    """
    channels = len(weight)
    pixels = maps[0].size // channels
    shares = np.empty((len(maps), 2, channels))
    for image in numba.prange(len(maps)):
        mean = statistics[image, 0]
        inverse_std = statistics[image, 1]
        grad_bias, products = _channel_sums(upstream[image], maps[image], channels)
        grad_weight = (products - mean * grad_bias) * inverse_std
        maps_scale = -_group_means(weight * grad_weight, groups) / pixels * inverse_std**2
        shift = -_group_means(weight * grad_bias, groups) / pixels * inverse_std - mean * maps_scale
        _blend(upstream[image], weight * inverse_std, maps[image], maps_scale, shift, grad_maps[image])
        shares[image, 0] = grad_weight
        shares[image, 1] = grad_bias
    return shares
