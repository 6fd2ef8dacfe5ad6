"""Sheets and animations of sampled futures, and of what the network has learnt."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import torch
from PIL import Image
from torch import Tensor

from oneview.datamodules.motion.pairs import Pairs
from oneview.lightning_modules.base import Media
from oneview.lightning_modules.visual_dynamics.flow_transfer.model import FlowModel
from oneview.lightning_modules.visual_dynamics.model import LearntModel, Segmented
from oneview.lightning_modules.visual_dynamics.scores import (
    HISTOGRAMS,
    histograms,
    sampled_and_true_velocities,
    true_velocities,
)
from oneview.media.drawing import as_picture, as_pictures, contact_sheet

Animation = Iterable[Image.Image]  # drawn only if it is used

_SIDE = 128
_SWEPT = 4
_SWEPT_SHARES = 0.02, 0.18, 0.34, 0.5, 0.66, 0.82, 0.98
_SEGMENTS_SHOWN = 12
_PLOTTED_SAMPLES = 64  # of each frame


def sheet(captions: Sequence[str], rows: Sequence[Sequence[Tensor]]) -> Image.Image:
    """Lay out maps (1 or 3, H, W) in [0, 1]. Pixels stay square, so that what is blurred is the model's doing."""
    side = max(_SIDE, rows[0][0].shape[-1])
    enlarged = []
    for row in rows:
        batches = (torch.stack(list(alike)) for _, alike in groupby(row, lambda panel: panel.shape))
        pictures = (picture for batch in batches for picture in as_pictures(batch))
        enlarged.append([picture.resize((side, side), Image.Resampling.NEAREST) for picture in pictures])
    return contact_sheet(captions, enlarged)


def numbered(caption: str, count: int) -> list[str]:
    return [f"{caption} {number + 1}" for number in range(count)]


def futures_panels(first: Sequence[Tensor], futures: Sequence[Tensor]) -> tuple[Image.Image, Animation]:
    """Draw frames (3, S, S), each beside its K futures and above their differences, and the futures as a flicker."""
    captions = numbered("sample", len(futures[0]))
    rows = []
    for frame, sampled in zip(first, futures, strict=True):
        rows += [[frame, *sampled], [torch.ones_like(frame), *(0.5 + sampled - frame)]]
    before = [[frame] * len(captions) for frame in first]
    after = [list(sampled) for sampled in futures]
    return sheet(["input", *captions], rows), (sheet(captions, shown) for shown in (before, after))


def transfer_panels(
    model: LearntModel, first: Tensor, second: Tensor, segmented: Segmented
) -> tuple[Image.Image, Animation]:
    """Draw the motion of each pair on its row's target, which is `segmented`."""
    targets = segmented.frames
    moved = model.move(segmented, model.encode_motion(first, second).mean)
    rows = zip(first, 0.5 + second - first, targets, 0.5 + moved - targets, moved, strict=True)
    before = list(zip(first, targets, strict=True))
    after = list(zip(second, moved, strict=True))
    animation = (sheet(["source", "target"], shown) for shown in (before, after))
    return sheet(["source", "its change", "target", "its change", "result"], list(rows)), animation


def extrapolation(model: LearntModel, start: Segmented, codes: Tensor, steps: int) -> Tensor:
    """Return (B, steps, 3, S, S): what follows if each frame keeps its motion."""
    futures = [model.move(start, codes)]
    while len(futures) < steps:
        futures.append(model.move(model.segment(futures[-1]), codes))
    return torch.stack(futures, 1)


def extrapolation_panels(known: Tensor, predicted: Tensor) -> tuple[Image.Image, Animation]:
    """Draw one clip's first frames (N, 3, S, S), and those that are predicted to follow."""
    history = torch.cat([known, predicted])
    captions = numbered("given", len(known)) + numbered("predicted", len(predicted))
    animation = (sheet([caption], [[frame]]) for caption, frame in zip(captions, history, strict=True))
    return sheet(captions, [history.unbind()]), animation


def sweep_panels(model: LearntModel, frame: Segmented) -> tuple[Image.Image, Animation]:
    """Draw the bank's mean code, with one dimension at a time moved over the range that the bank has."""
    dimensions, codes = model.bank.sweeps(_SWEPT, _SWEPT_SHARES)
    rows = model.move(frame, codes.flatten(0, 1)).unflatten(0, codes.shape[:2])

    def there_and_back() -> Iterator[Image.Image]:
        steps = [sheet([f"dimension {n}" for n in dimensions], [column.unbind()]) for column in rows.unbind(1)]
        yield from steps + steps[-2:0:-1]

    captions = [f"quantile {share:.2f}" for share in _SWEPT_SHARES]
    return sheet(captions, [row.unbind() for row in rows]), there_and_back()


def segment_sheet(model: LearntModel, segmented: Segmented, codes: Tensor) -> Image.Image:
    """Draw, for each frame and scale, the segments that vary the most, and below them their kernels."""
    scales = model.network.segments_and_kernels(segmented.segments, codes)
    rows = []
    for row, frame in enumerate(segmented.frames):
        for segments, kernels in scales:
            most_varied = segments.float().std((0, 2, 3)).argsort(descending=True)
            shown = most_varied[:_SEGMENTS_SHOWN].sort().values
            rows.append([frame, *(segments[row, shown, None] / segments[row].amax().clamp(min=1e-6))])
            if kernels is not None:
                largest = kernels[row, shown].abs().amax((1, 2), keepdim=True).clamp(min=1e-6)
                rows.append([torch.ones_like(frame), *(0.5 + kernels[row, shown] / largest / 2)[:, None]])
    return sheet(["input", *numbered("segment", len(rows[0]) - 1)], rows)


def motion_plot(model: LearntModel | FlowModel, batch: Pairs) -> Image.Image:
    """Draw histograms of the shapes' true velocities, beside those read from samples."""
    generator = torch.Generator().manual_seed(0)
    read = [
        sampled_and_true_velocities(batch, row, model.sample(frame, _PLOTTED_SAMPLES, generator))[:, 0].cpu()
        for row, frame in enumerate(batch.first)
    ]
    counts = torch.stack([histograms(true_velocities()), histograms(torch.cat(read))])
    shades = 1 - (counts / counts.amax((2, 3), keepdim=True)).sqrt()
    captions = [f"{kind} {name.replace('_', '-')}" for name in HISTOGRAMS for kind in ("true", "sampled")]
    panels = [as_picture(0.95 * panel[None]) for panel in shades.transpose(0, 1).flatten(0, 1)]
    return contact_sheet(captions, [[panel.resize((164, 164), Image.Resampling.NEAREST) for panel in panels]])


def draw_pairs(model: LearntModel | FlowModel, batch: Pairs) -> Media:
    """Draw everything that training logs."""
    first, second = batch.first, batch.second
    generator = torch.Generator().manual_seed(0)
    samples, flicker = futures_panels(first.unbind(), [model.sample(frame, 6, generator) for frame in first])
    pictures = {"samples": samples}
    animations = {"samples": flicker}
    if batch.layout is not None:
        pictures["motion"] = motion_plot(model, batch)
    if isinstance(model, LearntModel):
        codes = model.encode_motion(first, second).mean
        segmented = model.segment(first)
        pictures["transfer"], animations["transfer"] = transfer_panels(
            model, first.roll(-1, 0), second.roll(-1, 0), segmented
        )
        pictures["segments"] = segment_sheet(model, segmented.select(slice(4)), codes[:4])
        pictures["sweeps"], animations["sweeps"] = sweep_panels(model, segmented.select(slice(1)))
        history = [first, second, *extrapolation(model, model.segment(second), codes, 3).unbind(1)]
        captions = [*numbered("given", 2), *numbered("predicted", 3)]
        pictures["extrapolation"] = sheet(captions, list(zip(*history, strict=True)))
    return Media(pictures, animations={name: list(frames) for name, frames in animations.items()})
