"""Scores of sampled futures. docs/visual_dynamics.md defines them."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics.functional.image import structural_similarity_index_measure as ssim

from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.synthetic_shapes.shapes import SHAPES, TOP_SPEED, draw_shapes, random_velocities
from oneview.lightning_modules.metrics import RowMetric
from oneview.lightning_modules.visual_dynamics.losses import LEAST_ERROR
from oneview.lightning_modules.visual_dynamics.velocity import read_velocities
from oneview.terminal import Table

BINS = 41
# Each histogram's two columns among (circle x, y, triangle x, y, square x, y).
HISTOGRAMS = {"circle": [0, 1], "square": [4, 5], "triangle": [2, 3], "circle_triangle": [2, 1]}
_PSEUDO_COUNT = 0.1  # in every bin of a sampled histogram
_SCORED_SIZE = 64  # velocities are scaled to a frame of this size
_VELOCITIES = [f"{kind}_{shape}_{axis}" for kind in ("sampled", "true") for shape in SHAPES for axis in "xy"]


def histograms(velocities: Tensor) -> Tensor:
    """Count velocities (N, 3, 2) into (4, rows, columns) bins. What is too fast goes into the outer ones."""
    middle = BINS // 2
    bins = (velocities.flatten(1) / (_SCORED_SIZE * TOP_SPEED) * middle).round().long() + middle
    bins = bins.clamp(0, BINS - 1)
    counts = [(bins[:, y] * BINS + bins[:, x]).bincount(minlength=BINS**2) for x, y in HISTOGRAMS.values()]
    return torch.stack(counts).view(-1, BINS, BINS).float()


def true_velocities() -> Tensor:
    return random_velocities(200_000, _SCORED_SIZE, np.random.default_rng(0))


def off_axis_distances(velocities: Tensor) -> Tensor:
    """Return (N, 3): how far each of the velocities (N, 3, 2) is from the line that its shape's rule allows."""
    circle, triangle, square = velocities.unbind(1)
    return torch.stack([circle[:, 0], triangle.sum(1) / 2**0.5, square[:, 1]], 1).abs()


def motion_scores(velocities: Tensor) -> dict[str, Tensor]:
    """Compare velocities (N, 3, 2) with the true distribution."""
    truth = true_velocities()
    true = histograms(truth).flatten(1)
    true = true / true.sum(1, keepdim=True)
    sampled = histograms(velocities).flatten(1) + _PSEUDO_COUNT
    sampled = sampled / sampled.sum(1, keepdim=True)
    divergences = true.xlogy(true / sampled).sum(1)
    scores = {f"kl_{name}": value for name, value in zip(HISTOGRAMS, divergences, strict=True)}

    circle_y = velocities[:, 0, 1]
    triangle_x = velocities[:, 1, 0]
    moving = truth.std(0) > 0
    scores["on_axis_share"] = (off_axis_distances(velocities) <= 1).float().mean(0).min()
    scores["circle_triangle_correlation"] = torch.stack([circle_y, triangle_x]).corrcoef()[0, 1].nan_to_num(0)
    scores["speed_spread_ratio"] = (velocities.std(0)[moving] / truth.std(0)[moving]).min()
    return scores


def sampled_and_true_velocities(batch: Pairs, row: int, futures: Tensor) -> Tensor:
    """Return (K, 2, 3, 2): the velocities read from one frame's K futures, and in the same way from K true ones."""
    assert batch.layout is not None
    count = len(futures)
    size = futures.shape[-1]
    layout = batch.layout.select(batch.numbers.new_full((count,), row))
    moves = random_velocities(count, size, np.random.default_rng([int(batch.numbers[row]), 1]))
    true_futures = draw_shapes(layout.moved(moves.to(futures.device)), size)
    return (
        torch.stack([read_velocities(layout, futures), read_velocities(layout, true_futures)], 1) * _SCORED_SIZE / size
    )


class ShapeScores(RowMetric):
    """Scores the motion of the synthetic shapes, with a row for each sampled future."""

    NAMES = (*(f"kl_{n}" for n in HISTOGRAMS), "on_axis_share", "circle_triangle_correlation", "speed_spread_ratio")

    def __init__(self, futures_per_frame: int) -> None:
        super().__init__(futures=("number", *_VELOCITIES))
        self.futures_per_frame = futures_per_frame

    def update(self, batch: Pairs, row: int, futures: Tensor) -> None:
        """Add the `futures` (K, 3, S, S) of one row of the batch."""
        velocities = sampled_and_true_velocities(batch, row, futures).flatten(1)
        self.add_rows("futures", torch.column_stack([batch.numbers[row].expand(len(futures)), velocities]))

    def _velocities(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return each future's frame (N,), and its sampled and true velocities (N, 3, 2)."""
        numbers, *velocities = self.columns("futures").values()
        sampled, true = torch.stack(velocities, 1).cpu().view(-1, 2, 3, 2).unbind(1)
        return numbers, sampled, true

    def compute(self) -> dict[str, Tensor]:
        _, sampled, true = self._velocities()
        floors = {f"{name}_floor": value for name, value in motion_scores(true).items()}
        return motion_scores(sampled) | floors | _counts(len(sampled) // self.futures_per_frame, self.futures_per_frame)

    def by_sample(self) -> dict[str, list]:
        numbers, sampled, _ = self._velocities()
        by_frame = (-1, self.futures_per_frame, len(SHAPES))
        on_axis = (off_axis_distances(sampled) <= 1).float().view(by_frame).mean(1)
        speeds = sampled.norm(dim=2).view(by_frame).mean(1)
        columns = {"number": numbers[:: self.futures_per_frame]}
        columns |= {f"on_axis_share_{shape}": on_axis[:, n] for n, shape in enumerate(SHAPES)}
        columns |= {f"mean_speed_{shape}": speeds[:, n] for n, shape in enumerate(SHAPES)}
        return {name: column.tolist() for name, column in columns.items()}

    def table(self, scores: dict[str, float]) -> Table:
        rows = [[name, f"{scores[name]:.3f}", f"{scores[f'{name}_floor']:.3f}"] for name in self.NAMES]
        return Table(["", "sampled", "true frames"], rows)


class VideoScores(RowMetric):
    """Scores the sample that is nearest to the true next frame, beside a copy of the first frame."""

    NAMES = ("best_psnr", "best_ssim", "best_psnr_copy", "best_ssim_copy", "diversity")

    def __init__(self, futures_per_frame: int) -> None:
        super().__init__(samples=("number", *self.NAMES))
        self.futures_per_frame = futures_per_frame

    def update(self, batch: Pairs, row: int, futures: Tensor) -> None:
        """Add the `futures` (K, 3, S, S) of one row of the batch."""
        guesses = torch.cat([batch.first[row, None], futures])  # the copy, then the samples
        truth = batch.second[row].expand_as(guesses)
        psnr = -10 * (guesses - truth).square().mean((1, 2, 3)).clamp(min=LEAST_ERROR).log10()
        similarity = torch.as_tensor(ssim(guesses, truth, data_range=1.0, reduction="none"))
        diversity = 255 * futures.var(0).mean().sqrt()
        values = batch.numbers[row].float(), psnr[1:].max(), similarity[1:].max(), psnr[0], similarity[0], diversity
        self.add_rows("samples", torch.stack(values))

    def compute(self) -> dict[str, Tensor]:
        samples = self.columns("samples")
        means = {name: samples[name].mean() for name in self.NAMES}
        return means | _counts(len(samples["number"]), self.futures_per_frame)

    def table(self, scores: dict[str, float]) -> Table:
        names = "best_psnr", "best_ssim", "diversity"
        rows = [[name, f"{scores[name]:.3f}", f"{scores.get(f'{name}_copy', 0):.3f}"] for name in names]
        return Table(["", "sampled", "copying the input"], rows)


def _counts(frames: int, futures_per_frame: int) -> dict[str, Tensor]:
    return {"images": torch.tensor(float(frames)), "samples": torch.tensor(float(futures_per_frame))}
