import io
import multiprocessing
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from oneview.errors import InputError
from oneview.media.animations import write_gif, write_mp4
from oneview.media.video import is_video, read_frames, read_pictures, read_timed_frames

COUNT = 12
CODECS = {
    "a.3gp": "mpeg4",
    "a.avi": "mpeg4",
    "a.flv": "flv",
    "a.m2ts": "libx264",
    "a.m2v": "mpeg2video",
    "a.mkv": "libx264",
    "a.mov": "mjpeg",
    "a.mp4": "libx264",
    "a.mpg": "mpeg2video",
    "a.MTS": "libx264",
    "a.ts": "mpeg2video",
    "a.webm": "libvpx",
    "a.wmv": "wmv2",
}


def noise(count=COUNT):
    return np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8)


def fade(count=COUNT):
    return [np.full((48, 64, 3), 20 * number, np.uint8) for number in range(count)]


def fade_numbers(path):
    return [round(np.mean(frame) / 20) for frame in read_frames(path)]


def write(target, frames, codec="libx264", *, prepare=None, times=None, audio_seconds=0, **arguments):
    with av.open(target, "w", **arguments) as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        audio = container.add_stream("aac", 8000, layout="mono") if audio_seconds else None
        if prepare:
            prepare(stream)
        for time, pixels in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * audio_seconds), np.float32), "fltp", "mono")
            silence.sample_rate = 8000
            silence.pts = 0
            container.mux(audio.encode(silence) + audio.encode())
    return target


@pytest.mark.parametrize(("name", "codec"), CODECS.items())
def test_usual_formats(tmp_path, name, codec):
    assert is_video(tmp_path / name)
    assert fade_numbers(write(tmp_path / name, fade(), codec)) == list(range(COUNT))


def test_a_photo_is_one_frame(tmp_path):
    Image.fromarray(noise()[0]).save(tmp_path / "a.png")
    assert np.array_equal(list(read_pictures(tmp_path / "a.png")), noise()[:1])


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_display_matrices(tmp_path, degrees, mirrored):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    shown = np.rot90(stored, degrees // 90)
    if mirrored:
        shown = shown[:, ::-1]
    write(tmp_path / "a.mp4", [stored] * 2, prepare=lambda stream: stream.set_display_rotation(degrees, mirrored))
    assert np.array_equal(np.array(list(read_frames(tmp_path / "a.mp4"))) > 127, [shown > 127] * 2)


@pytest.mark.parametrize(("aspect", "degrees"), [(Fraction(2), 0), (Fraction(1, 2), 0), (Fraction(2), 90)])
def test_a_square_stored_in_oblong_pixels_is_square(tmp_path, aspect, degrees):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = aspect
        stream.set_display_rotation(degrees)

    stored = np.zeros((64, 96, 3), np.uint8)
    stored[:32, : int(32 / aspect)] = 255
    (frame,) = read_frames(write(tmp_path / "a.mp4", [stored], prepare=prepare))
    white = np.asarray(frame)[..., 0] > 127
    assert (white.any(0).sum(), white.any(1).sum()) == (32, 32)


def test_a_title_in_latin_1(tmp_path):
    path = write(tmp_path / "a.avi", fade(3), "mpeg4", prepare=lambda s: s.container.metadata.update(title="cafX"))
    assert b"cafX" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafX", "café".encode("latin-1")))
    assert fade_numbers(path) == [0, 1, 2]


def assert_refused_when_cut(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match=f"{path.name} is not a readable video"):
        list(read_frames(path))


@pytest.mark.parametrize("share", [0.01, 0.4, 0.9])
@pytest.mark.parametrize(("name", "codec"), CODECS.items())
def test_truncated_files_are_refused(tmp_path, name, codec, share):
    path = write(tmp_path / name, noise(), codec)
    assert_refused_when_cut(path, int(path.stat().st_size * share))


@pytest.mark.parametrize(
    ("name", "flags"), [("a.mp4", "faststart"), ("a.mp4", "empty_moov"), ("a.avi", ""), ("a.mkv", ""), ("a.flv", "")]
)
def test_a_cut_between_two_frames_is_refused(tmp_path, name, flags):
    path = write(tmp_path / name, noise(), options={"movflags": flags} if flags else {})
    assert len(list(read_frames(path))) == COUNT
    with av.open(path) as container:
        last_start = max(packet.pos for packet in container.demux() if packet.size)
    assert_refused_when_cut(path, last_start)


def test_a_truncated_gif_is_refused(tmp_path):
    path = tmp_path / "a.gif"
    write_gif(path, map(Image.fromarray, noise()))
    assert len(list(read_frames(path))) == COUNT
    assert_refused_when_cut(path, path.stat().st_size // 2)


def test_an_edit_list_hides_the_first_frames(tmp_path):
    assert fade_numbers(write(tmp_path / "a.mp4", fade(), times=range(-4, COUNT - 4))) == list(range(4, COUNT))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv", "a.ts"])
def test_a_variable_rate_and_longer_audio(tmp_path, name):
    assert fade_numbers(write(tmp_path / name, fade(5), times=[0, 1, 2, 9, 30], audio_seconds=4)) == list(range(5))


@pytest.mark.parametrize("name", ["a.avi", "a.flv", "a.mkv", "a.wmv"])
def test_a_video_written_to_a_pipe_states_no_size(tmp_path, name):
    class Pipe(io.FileIO):
        def seekable(self):
            return False

    with Pipe(str(tmp_path / name), "w") as pipe:
        write(pipe, fade(), CODECS[name])
    assert fade_numbers(tmp_path / name) == list(range(COUNT))


def test_a_transparent_gif_is_shown_on_white(tmp_path):
    indices = np.zeros((2, 8, 8), np.uint8)
    indices[0, :4] = indices[1, 4:] = 1
    frames = [Image.fromarray(frame) for frame in indices]
    for frame in frames:
        frame.putpalette([0, 255, 0, 200, 0, 0])
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:], transparency=0, disposal=2)
    assert np.array_equal(list(read_frames(tmp_path / "a.gif")), np.array([[255, 255, 255], [200, 0, 0]])[indices])


def test_colours_under_a_videos_alpha_are_hidden(tmp_path):
    pixels = np.full((8, 8, 4), (200, 0, 0, 255), np.uint8)
    pixels[4:, :, 3] = 0
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("png", 25, width=8, height=8, pix_fmt="rgba")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgba")) + stream.encode())
    (frame,) = read_frames(tmp_path / "a.mov")
    assert [frame.getpixel((0, y)) for y in (0, 7)] == [(200, 0, 0), (255, 255, 255)]


def test_cover_art_is_not_the_video(tmp_path):
    def add_cover(video):
        cover = video.container.add_stream("mjpeg", 25, width=16, height=16, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic.value
        video.container.mux(cover.encode(av.VideoFrame.from_image(Image.new("RGB", (16, 16)))) + cover.encode())

    path = write(tmp_path / "a.mp4", fade(3), prepare=add_cover, audio_seconds=1)
    assert fade_numbers(path) == [0, 1, 2]
    path.write_bytes(path.read_bytes().replace(b"trak", b"free", 1))  # leaves the sound and its cover
    with pytest.raises(InputError, match="no video stream"):
        list(read_frames(path))


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "other.mp4", fade(3))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match=r"a\.mp4 is not a readable video"):
        list(read_frames(tmp_path / "a.mp4"))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_can_read_after_its_parent(tmp_path):
    path = write(tmp_path / "a.mp4", fade(3))
    assert fade_numbers(path) == [0, 1, 2]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fade_numbers, [path]).get(timeout=60) == [0, 1, 2]


def test_a_written_video_keeps_uneven_times(tmp_path):
    times = [2, 2.03, 2.07, 6, 6.5]
    write_mp4(tmp_path / "uneven.mp4", ((seconds, Image.new("RGB", (33, 17), "red")) for seconds in times))
    assert [seconds + 2 for seconds, _ in read_timed_frames(tmp_path / "uneven.mp4")] == pytest.approx(times)
