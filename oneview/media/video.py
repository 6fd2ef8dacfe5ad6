"""Reading videos and writing animations."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

from oneview.errors import InputError

VIDEO_SUFFIXES = {".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
# Other formats, such as playlists, can point FFmpeg at other files and at the network.
_CONTAINERS = "avi,gif,matroska,mov,mp4,webm"


def read_frames(path: Path) -> Iterator[Image.Image]:
    """Upright RGB frames, one at a time."""
    import av  # slow to import, and needed only here

    try:
        with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as container:
            for frame in container.decode(video=0):
                yield frame.to_image().rotate(frame.rotation, expand=True)
    except (av.FFmpegError, OSError, IndexError) as error:
        raise InputError(f"{path} is not a readable video ({error})") from None


def write_gif(path: Path, frames: Iterable[Image.Image], frames_per_second: float = 12.5) -> None:
    first, *rest = (frame.quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    first.save(path, save_all=True, append_images=rest, duration=1000 / frames_per_second, loop=0)
