"""Reading videos and writing animations."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

from oneview.errors import InputError
from oneview.files import atomic
from oneview.media.images import read_image

VIDEO_SUFFIXES = {".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
SLOW_FRAMES_PER_SECOND = 4  # for animations of a few frames
MOST_FRAMES = 1_000_000  # nine hours at 30 a second
# Other formats, such as playlists, can point FFmpeg at other files and at the network.
_CONTAINERS = "avi,gif,matroska,mov,mp4,webm"


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_pictures(path: Path) -> Iterable[Image.Image]:
    """A video's frames, or a photo alone."""
    return read_frames(path) if is_video(path) else [read_image(path)]


def read_frames(path: Path) -> Iterator[Image.Image]:
    """Upright RGB frames, one at a time."""
    import av  # slow to import, and needed only here

    # PyAV's shared converter keeps threads, and a process forked after it has run would wait for them for ever.
    converter = av.video.reformatter.VideoReformatter()
    try:
        with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as container:
            for number, frame in enumerate(container.decode(video=0), 1):
                if max(number, container.streams.video[0].frames) > MOST_FRAMES:
                    raise InputError(f"{path} has over {MOST_FRAMES:,} frames. Cut it into shorter videos.")
                yield converter.reformat(frame, format="rgb24").to_image().rotate(frame.rotation, expand=True)
    except (av.FFmpegError, OSError, IndexError) as error:
        raise InputError(f"{path} is not a readable video ({error})") from None


def write_gif(path: Path, frames: Iterable[Image.Image], frames_per_second: float = 12.5) -> None:
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    with atomic(path) as partial:
        first.save(partial, save_all=True, append_images=rest, duration=1000 / frames_per_second, loop=0)
