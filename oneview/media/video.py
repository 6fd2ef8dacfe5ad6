"""Reading videos as a player shows them."""

import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, ImageSequence

from oneview.errors import InputError
from oneview.media.images import read_image

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

# FFmpeg's other formats include playlists, which can point it at other files and at the network.
_SUFFIXES_BY_FORMAT = {
    "asf": [".asf", ".wmv"],
    "avi": [".avi"],
    "flv": [".flv"],
    "gif": [".gif"],
    "matroska": [".mkv", ".webm"],
    "mov": [".3g2", ".3gp", ".f4v", ".m4v", ".mov", ".mp4"],
    "mpeg": [".mpeg", ".mpg", ".vob"],
    "mpegts": [".m2ts", ".mts", ".ts"],
    "mpegvideo": [".m2v"],
}
VIDEO_SUFFIXES = {suffix for suffixes in _SUFFIXES_BY_FORMAT.values() for suffix in suffixes}
MOST_FRAMES = 1_000_000  # nine hours at 30 a second

_USUAL_RATE = 25  # frames a second, for a file that states no times
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_TRANSPORT_PACKET_SIZES = (188, 192, 204)
_UNKNOWN_FRAME_COUNT = 2**30  # what FFmpeg states in an AVI that it writes to a pipe


def is_video(path: Path) -> bool:
    """Tell by its suffix whether a file is a video."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_pictures(path: Path) -> Iterable[Image.Image]:
    """Read a video's frames, or a photo as a single frame."""
    return read_frames(path) if is_video(path) else [read_image(path)]


def read_frames(path: Path) -> Iterator[Image.Image]:
    """Yield the pictures of `read_timed_frames`."""
    for _, picture in read_timed_frames(path):
        yield picture


def read_timed_frames(path: Path) -> Iterator[tuple[float, Image.Image]]:
    """Yield each frame's time in seconds, and its RGB picture: upright, with square pixels, and on white.

    Raises InputError if the file is damaged or cut short. Some damage shows only after earlier frames were yielded.
    """
    with _opened(path) as (container, stream):
        if _is_cut_short(path, container):
            raise InputError(f"{path} is not a readable video (it is cut short). Copy or download it again.")
        yield from _as_shown(_decode(path, container, stream), stream)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    import av  # slow to import, and needed only here

    options = {"format_whitelist": ",".join(_SUFFIXES_BY_FORMAT)}
    try:
        with path.open("rb") as file, av.open(file, "r", options=options) as container:
            cover_art = av.stream.Disposition.attached_pic
            streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
            if not streams:
                raise InputError(f"{path} is not a readable video (it has no video stream)")
            yield container, streams[0]
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path} is not a readable video ({error})") from None


def _decode(path: Path, container: InputContainer, stream: VideoStream) -> Iterator[VideoFrame]:
    stated_count = 0 if stream.frames == _UNKNOWN_FRAME_COUNT else stream.frames
    count = 0
    for frame in container.decode(stream):
        count += 1
        if max(count, stated_count) > MOST_FRAMES:
            raise InputError(f"{path} has over {MOST_FRAMES:,} frames. Cut it into shorter videos.")
        if frame.is_corrupt:
            raise InputError(f"{path} is not a readable video (it is damaged or cut short at frame {count})")
        yield frame
    if count == 0:
        raise InputError(f"{path} is not a readable video (it has no frames)")


def _as_shown(frames: Iterable[VideoFrame], stream: VideoStream) -> Iterator[tuple[float, Image.Image]]:
    from av.video.reformatter import VideoReformatter

    # PyAV's shared converter keeps threads, and a process forked after it has run would wait for them for ever.
    converter = VideoReformatter()
    pixel_aspect = stream.sample_aspect_ratio or 1
    is_mirrored = None
    for number, frame in enumerate(frames):
        if is_mirrored is None:
            # Only the first is asked: reading a frame's side data keeps its pixels until the garbage collector runs.
            is_mirrored = _is_mirrored(frame)
        width = max(round(frame.width * pixel_aspect), 1)
        if any(component.is_alpha for component in frame.format.components):
            rgba = converter.reformat(frame, width=width, format="rgba")
            picture = read_image(Image.fromarray(rgba.to_ndarray()))
        else:
            picture = converter.reformat(frame, width=width, format="rgb24").to_image()
        if is_mirrored:
            # FFmpeg takes the angle from where the x axis goes, so what is left to mirror is the y axis.
            picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        seconds = number / _USUAL_RATE if frame.time is None else frame.time
        yield seconds, picture.rotate(frame.rotation, expand=True)


def _is_mirrored(frame: VideoFrame) -> bool:
    """Tell whether the frame's 3 x 3 display matrix has a negative determinant."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    return a * d - b * c < 0


def _is_cut_short(path: Path, container: InputContainer) -> bool:
    """Tell whether a file ends before its structure does. FFmpeg takes that for the end of the video.

    Bytes are compared, because edit lists, variable rates and longer audio make durations and frame counts unreliable.
    """
    size = path.stat().st_size
    format_name = container.format.name.split(",")[0]
    if format_name == "mov":
        entries = (entry for stream in container.streams for entry in stream.index_entries)
        return any(entry.pos + entry.size > size for entry in entries)
    if format_name == "mpegts":
        return all(size % packet_size for packet_size in _TRANSPORT_PACKET_SIZES)
    if format_name == "gif":
        return _gif_is_cut_short(path)
    with path.open("rb") as file:
        return size < _stated_size(format_name, file.read(65536))


def _gif_is_cut_short(path: Path) -> bool:
    """Ask Pillow, which, unlike FFmpeg, objects to half a frame."""
    try:
        with Image.open(path, formats=["GIF"]) as gif:
            for frame in ImageSequence.Iterator(gif):
                frame.load()
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} is not a readable video ({error})") from None
    except OSError, IndexError, ValueError, struct.error:
        return True
    return False


def _stated_size(format_name: str, header: bytes) -> float:
    """Return the file size in a header, or 0 if it has none, as when the video was written to a pipe."""
    if format_name == "avi":
        length = int.from_bytes(header[4:8], "little")
        return 0 if length == 0xFFFFFFFF else 8 + length
    if format_name == "asf" and _ASF_FILE_PROPERTIES in header:
        start = header.index(_ASF_FILE_PROPERTIES) + 40
        return int.from_bytes(header[start : start + 8], "little")
    if format_name == "flv" and (field := re.search(rb"\x08filesize\0(.{8})", header, re.DOTALL)):
        return struct.unpack(">d", field[1])[0]
    if format_name == "matroska" and _MATROSKA_SEGMENT in header:
        # The segment's length takes one byte more than it has leading zero bits. All ones means that it is unknown.
        start = header.index(_MATROSKA_SEGMENT) + len(_MATROSKA_SEGMENT)
        byte_count = 9 - header[start].bit_length()
        all_ones = 2 ** (7 * byte_count) - 1
        length = int.from_bytes(header[start : start + byte_count], "big") & all_ones
        return 0 if length == all_ones else start + byte_count + length
    return 0
