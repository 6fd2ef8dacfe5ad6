"""Scores of sampled futures. docs/visual_dynamics.md defines them."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.functional.image import structural_similarity_index_measure as ssim
from torchmetrics.utilities import dim_zero_cat

from oneview.datamodules.motion.pairs import Pairs
from oneview.datamodules.motion.shapes import TOP_SPEED, draw_shapes, random_velocities
from oneview.lightning_modules.visual_dynamics.velocity import read_velocities
from oneview.terminal import Table

BINS = 41
# Each histogram's two columns among (circle x, y, triangle x, y, square x, y).
HISTOGRAMS = {"circle": [0, 1], "square": [4, 5], "triangle": [2, 3], "circle_triangle": [2, 1]}
_PSEUDO_COUNT = 0.1  # in every bin of a sampled histogram
LEAST_ERROR = 1 / 255**2 / 12  # that of rounding to 8 bits, so that a repeated frame has a finite PSNR

SHAPE_SCORES = (
    *(f"kl_{name}" for name in HISTOGRAMS),
    "on_axis_share",
    "circle_triangle_correlation",
    "speed_spread_ratio",
)
VIDEO_SCORES = ("best_psnr", "best_ssim", "best_psnr_copy", "best_ssim_copy", "diversity")


def histograms(velocities: Tensor) -> Tensor:
    """Counts (4, rows, columns) of velocities (N, 3, 2) at 64 px. What is too fast goes into the outer bins."""
    bins = (velocities.flatten(1) / (64 * TOP_SPEED) * (BINS // 2)).round().long().add(BINS // 2).clamp(0, BINS - 1)
    counts = [(bins[:, y] * BINS + bins[:, x]).bincount(minlength=BINS**2) for x, y in HISTOGRAMS.values()]
    return torch.stack(counts).view(-1, BINS, BINS).float()


def true_velocities() -> Tensor:
    return random_velocities(200_000, 64, np.random.default_rng(0))


def motion_scores(velocities: Tensor) -> dict[str, Tensor]:
    """Of velocities (N, 3, 2) at 64 px."""
    truth = true_velocities()
    true, sampled = histograms(truth).flatten(1), histograms(velocities).flatten(1) + _PSEUDO_COUNT
    true, sampled = true / true.sum(1, keepdim=True), sampled / sampled.sum(1, keepdim=True)
    (circle_x, circle_y), (triangle_x, triangle_y), (_, square_y) = velocities.permute(1, 2, 0)
    off_axis = torch.stack([circle_x, (triangle_x + triangle_y) / 2**0.5, square_y]).abs()
    moving = truth.std(0) > 0
    scores = [
        *true.xlogy(true / sampled).sum(1),
        (off_axis <= 1).float().mean(1).min(),
        torch.stack([circle_y, triangle_x]).corrcoef()[0, 1].nan_to_num(0),
        (velocities.std(0)[moving] / truth.std(0)[moving]).min(),
    ]
    return dict(zip(SHAPE_SCORES, scores, strict=True))


def sampled_and_true_velocities(batch: Pairs, row: int, futures: Tensor) -> Tensor:
    """(K, 2, 3, 2) at 64 px: read from one frame's K futures, and in the same way from K true ones."""
    assert batch.layout is not None
    count, size = len(futures), futures.shape[-1]
    layout = batch.layout.select(batch.numbers.new_full((count,), row))
    moves = random_velocities(count, size, np.random.default_rng([int(batch.numbers[row]), 1])).to(futures.device)
    read = [read_velocities(layout, frames) for frames in (futures, draw_shapes(layout.moved(moves), size))]
    return torch.stack(read, 1) * 64 / size


class DynamicsScores(Metric):
    full_state_update = False

    # Flattened rows: one a pair, and one a sample.
    pixels: list[Tensor]
    velocities: list[Tensor]

    def __init__(self, samples: int) -> None:
        super().__init__()
        self.samples = samples
        self.add_state("pixels", [], "cat")
        self.add_state("velocities", [], "cat")

    def update(self, batch: Pairs, row: int, futures: Tensor) -> None:
        """`futures` (K, 3, S, S) are of one row of the batch."""
        if batch.layout is not None:
            self.velocities.append(sampled_and_true_velocities(batch, row, futures).flatten())
            return
        guesses = torch.cat([batch.first[row, None], futures])
        truth = batch.second[row].expand_as(guesses)
        psnr = -10 * (guesses - truth).square().mean((1, 2, 3)).clamp(min=LEAST_ERROR).log10()
        similarity = torch.as_tensor(ssim(guesses, truth, data_range=1.0, reduction="none"))
        diversity = 255 * futures.var(0).mean().sqrt()
        self.pixels.append(torch.stack([psnr[1:].max(), similarity[1:].max(), psnr[0], similarity[0], diversity]))

    def compute(self) -> dict[str, Tensor]:
        if len(self.velocities):
            sampled, true = dim_zero_cat(self.velocities).cpu().view(-1, 2, 3, 2).unbind(1)
            results = motion_scores(sampled) | {f"{name}_floor": value for name, value in motion_scores(true).items()}
            images = len(sampled) / self.samples
        else:
            rows = dim_zero_cat(self.pixels).view(-1, len(VIDEO_SCORES))
            results, images = dict(zip(VIDEO_SCORES, rows.mean(0), strict=True)), len(rows)
        return results | {"images": torch.tensor(float(images)), "samples": torch.tensor(float(self.samples))}


def score_tables(scores: dict[str, float]) -> list[Table]:
    if "on_axis_share" in scores:
        rows = [[name, f"{scores[name]:.3f}", f"{scores[f'{name}_floor']:.3f}"] for name in SHAPE_SCORES]
        return [Table(["", "sampled", "true frames"], rows)]
    rows = [
        [name, f"{scores[name]:.3f}", f"{scores.get(f'{name}_copy', 0):.3f}"]
        for name in (*VIDEO_SCORES[:2], "diversity")
    ]
    return [Table(["", "sampled", "copying the input"], rows)]
