"""Writing GIFs and videos."""

import math
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

from PIL import Image

from oneview.files import atomic

SLOW_FRAMES_PER_SECOND = 4  # for animations of a few frames

_TICK = Fraction(1, 1000)  # seconds
_PALETTE_SAMPLES = 4096  # pixels from which the colours are chosen


def write_gif(path: Path, frames: Iterable[Image.Image], frames_per_second: float = 12.5) -> None:
    """Write `frames` of one size as an animation that loops. They share a palette, so that no colour flickers."""
    frames = list(frames)
    width, height = frames[0].size
    strip = Image.new("RGB", (width, height * len(frames)))
    for number, frame in enumerate(frames):
        strip.paste(frame, (0, number * height))

    step = math.sqrt(strip.width * strip.height / _PALETTE_SAMPLES)
    sample = strip.resize((math.ceil(strip.width / step), math.ceil(strip.height / step)), Image.Resampling.NEAREST)
    strip = strip.quantize(palette=sample.quantize(), dither=Image.Dither.NONE)
    first, *rest = (strip.crop((0, top, width, top + height)) for top in range(0, strip.height, height))
    with atomic(path) as partial:
        duration = 1000 / frames_per_second
        first.save(partial, save_all=True, append_images=rest, duration=duration, loop=0, optimize=False)


def write_mp4(path: Path, frames: Iterable[tuple[float, Image.Image]]) -> None:
    """Write pictures as H.264, each at its time in seconds and at the size of the first."""
    import av  # slow to import, and needed only here
    from av.video.reformatter import VideoReformatter

    converter = VideoReformatter()  # its own, as PyAV's shared one does not survive a fork
    with atomic(path) as partial, av.open(partial, "w") as container:
        stream = container.add_stream("h264", options={"preset": "veryfast", "crf": "18"})
        stream.cctx.time_base = _TICK
        start = None
        tick = -1
        for seconds, picture in frames:
            if start is None:
                start = seconds
                stream.cctx.width, stream.cctx.height = (side + side % 2 for side in picture.size)  # must be even
            frame = av.VideoFrame.from_image(picture)
            frame = converter.reformat(frame, stream.cctx.width, stream.cctx.height, "yuv420p")
            frame.pts = tick = max(round((seconds - start) / _TICK), tick + 1)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
