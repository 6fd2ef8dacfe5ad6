"""The layered network."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from oneview.lightning_modules.visual_dynamics.config import LayersConfig
from oneview.lightning_modules.visual_dynamics.network import Network, block, cross_convolve, shuffle_colors

_HIDDEN = 128
_DIFFERENCE_GAIN = 4


class LayeredNetwork(Network):
    variant = "the layered network (model.network=layers)"

    def __init__(self, config: LayersConfig, size: int) -> None:
        super().__init__()
        self.config = config
        self.latent = config.latent
        self.segmenter = _Segmenter(config.segments, config.image_width, size)
        widths = _widths(config.motion_width, size)
        self.motion_encoder = nn.Sequential(
            *(block(inputs, outputs, 4, stride=2) for inputs, outputs in pairwise([6, *widths])),
            block(widths[-1], widths[-1], 3),
            block(widths[-1], _HIDDEN, 1),
            nn.AdaptiveAvgPool2d(1),  # the code says how things move, and not where they are
            nn.Flatten(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.ReLU(True),
            last := nn.Linear(_HIDDEN, 2 * config.latent),
        )
        last.bias.data[config.latent :] = -4  # little noise at first, or the decoder learns to ignore the code
        self.kernel_decoder = nn.Sequential(
            nn.Linear(config.latent, _HIDDEN), nn.ReLU(True), nn.Linear(_HIDDEN, 2 * config.segments)
        )
        # These two are multiplied by 5 and by 10 where they are used, which lets single numbers learn fast.
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.nearness = nn.Parameter(torch.zeros(config.segments))

    def encode_motion(self, first: Tensor, second: Tensor) -> Tensor:
        both = torch.stack([first - 0.5, _DIFFERENCE_GAIN * (second - first)], 1)  # (B, 2, 3, S, S)
        if self.training:
            both = shuffle_colors(both)
        return self.motion_encoder(both.flatten(1, 2).contiguous(memory_format=torch.channels_last))

    def encode_image(self, first: Tensor) -> list[Tensor]:
        """Return the segments' visible masks (B, C, S, S), their cut-outs (B, RGBA, C, S, S), and the background."""
        logits, hidden = self.segmenter(first.contiguous(memory_format=torch.channels_last) - 0.5)
        with torch.autocast(first.device.type, enabled=False):
            first = first.contiguous()
            rgba = F.pad(first, (0, 0, 0, 0, 0, 1), value=1)
            visible = logits.float().contiguous().softmax(1)  # (B, 1 + C, S, S)
            still, masks = visible.split([1, self.config.segments], 1)
            hidden = F.interpolate(hidden.float().contiguous(), scale_factor=2, mode="bilinear")
            background_tint, hidden_logits = hidden.split([3, self.config.segments], 1)

            # What is hidden of a segment, or of the background, starts from the mean colour of what is visible.
            sums = rgba.flatten(2) @ (visible.detach() ** 4).flatten(2).mT + 1e-12  # (B, RGBA, 1 + C)
            mean_colors = (sums / sums[:, 3:])[..., None, None]
            behind_others = (3 * hidden_logits - 3).sigmoid() * (1 - still - masks)
            cut_outs = torch.addcmul(rgba[:, :, None] * masks[:, None], mean_colors[:, :, 1:], behind_others[:, None])
            background = torch.lerp(mean_colors[:, :3, 0] + 0.1 * background_tint, first, still)
            return [masks, cut_outs, background]

    def decode_kernels(self, code: Tensor) -> Tensor:
        """Return (B, C, 2, k): each kernel is a Gaussian, the product of a row and a column."""
        reach = self.config.reach
        shifts = reach * self.kernel_decoder(code).float().tanh().view(len(code), -1, 2, 1)
        distances = torch.arange(-reach, reach + 1, device=code.device) + shifts
        # The kernel starts wide, so that it can feel its way to a far motion.
        return (-distances.square() * 0.25 * (5 * self.sharpness).exp()).softmax(-1)

    def move(self, first: Tensor, segments: list[Tensor], kernels: Tensor) -> Tensor:
        _, cut_outs, background = segments
        with torch.autocast(first.device.type, enabled=False):
            moved = cross_convolve(cut_outs.transpose(0, 1), kernels[:, :, :1])  # (RGBA, B, C, S, S)
            moved = cross_convolve(moved, kernels[:, :, 1, :, None])

            # Where segments overlap, the nearer one's colour wins.
            nearness = (10 * self.nearness).softmax(0).expand(4 * len(first), 1, -1)
            blended = (nearness @ moved.flatten(0, 1).flatten(2)).view_as(moved[:, :, 0])  # (RGBA, B, S, S)
            colors, weight = blended.split([3, 1])
            front = (colors / (weight + 1e-7)).transpose(0, 1)
            opacity = moved[3].sum(1, keepdim=True).clamp(max=1)
            return torch.lerp(background, front, opacity) - first

    def segments_and_kernels(self, segments: list[Tensor], code: Tensor) -> list[tuple[Tensor, Tensor | None]]:
        rows, columns = self.decode_kernels(code).unbind(2)
        return [(segments[0], rows[:, :, None] * columns[..., None])]


class _Segmenter(nn.Module):
    """A U-Net. Frame -> the logits of the background and the segments, then half-size maps of what is hidden."""

    def __init__(self, segments: int, width: int, size: int) -> None:
        super().__init__()
        widths = _widths(width, size)
        self.down = nn.ModuleList(
            nn.Sequential(block(inputs, outputs, 4, stride=2), block(outputs, outputs, 3))
            for inputs, outputs in pairwise([3, *widths])
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(block(fine, fine, 3) for fine in widths[:-1])
        self.edges = nn.Conv2d(3, 8, 3, padding=1)
        self.coarse = nn.Conv2d(width, 8, 1)
        self.hidden = nn.Conv2d(width, 3 + segments, 1)
        self.logits = nn.Conv2d(8, 1 + segments, 1)

    def forward(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        levels = [frame]
        for down in self.down:
            levels.append(down(levels[-1]))
        maps = levels.pop()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            maps = up(levels.pop() + F.interpolate(narrow(maps), scale_factor=2))
        coarse = F.interpolate(self.coarse(maps), scale_factor=2, mode="bilinear")
        return self.logits((coarse + self.edges(frame)).relu()), self.hidden(maps)


def _widths(width: int, size: int) -> list[int]:
    """Return the channels at half the frame's size, and so on down to 8 x 8."""
    return [width * min(2**level, 4) for level in range((size // 16).bit_length())]
